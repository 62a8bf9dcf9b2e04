"""One connection to a camera, as whole frames on the server's clock. It blocks, so it runs in a thread."""

import threading
import time
from collections.abc import Iterator
from functools import partial

import av

from keenwatch.config.camera_urls import ffmpeg_options
from keenwatch.config.settings import Live
from keenwatch.core.errors import InputError
from keenwatch.core.limits import MAX_FRAME_SIDE
from keenwatch.video.camera_clock import CameraClock
from keenwatch.video.pictures import check_size
from keenwatch.video.reader import Frame, Renderer

# FFmpeg would spend seconds measuring a frame rate, which nothing here uses.
_QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0"}
_DECODER = {"max_pixels": str(MAX_FRAME_SIDE**2)}
_NO_PICTURE_S = 30.0  # Longer than cameras leave between keyframes.


def read_camera(url: str, live: Live, stop: threading.Event) -> Iterator[Frame]:
    """Ends only when stopped. Otherwise it raises an `InputError` that says why there are no more frames."""
    options = {**ffmpeg_options(url), **_QUICK_START, **_DECODER}
    try:
        with av.open(url, options=options, timeout=live.stall_s, metadata_errors="replace") as container:
            yield from _timed(container, live, stop)
    except av.ExitError:
        raise InputError(f"the camera has sent nothing for {live.stall_s:g} s") from None
    except (av.FFmpegError, OSError) as error:
        raise InputError(error.strerror or type(error).__name__) from None  # The error's own text repeats the URL.
    if not stop.is_set():
        raise InputError("the stream ended")


def _timed(container: av.container.InputContainer, live: Live, stop: threading.Event) -> Iterator[Frame]:
    if not container.streams.video or container.streams.video[0].codec_context is None:
        raise InputError("the stream has no video that can be decoded")
    stream, kind = container.streams.video[0], container.format.name
    if kind.startswith("mov"):
        raise InputError("this is a recording, not a live stream: use `keenwatch analyze`")
    clock, render, decoder = CameraClock(), Renderer(stream), _WholeFrames(stream, skip_damaged=live.skip_damaged)
    sequence, last_s = 0, time.time()
    for packet in container.demux():  # Sound too, or a camera that sends nothing else would never be noticed.
        if stop.is_set():
            return
        if abs(time.time() - last_s) > _NO_PICTURE_S:  # Also when the server's own clock has been set.
            raise InputError(f"no whole picture has come for {_NO_PICTURE_S:g} s")
        arrived_s = time.time()
        for decoded in decoder.decode(packet) if packet.stream is stream else ():
            check_size(decoded.width, decoded.height)
            # MJPEG has no timestamps, and FFmpeg makes them up at 25 a second.
            stamp_s = None if kind in ("mpjpeg", "mjpeg") or decoded.pts is None else decoded.time
            time_s = clock.time_of(stamp_s, time.time())
            if kind == "hls":  # A segment arrives all at once.
                stop.wait(min(time_s - time.time(), 1))
            yield Frame(sequence, time_s, 0, partial(render, decoded), arrived_s)
            sequence, last_s = sequence + 1, time_s


class _WholeFrames:
    """Damage spreads to each frame that is predicted from it, so nothing is given out until the next keyframe."""

    def __init__(self, stream: av.VideoStream, *, skip_damaged: bool) -> None:
        self._codec = stream.codec_context
        self._codec.thread_count = 1  # With slice threads, H.264 does not report the damage that it finds.
        # These two decoders fill in what is missing and say nothing, unless they are told to be strict.
        strict = skip_damaged and self._codec.name in ("mjpeg", "hevc")
        self._codec.options = _DECODER | ({"err_detect": "explode"} if strict else {})
        self._skip_damaged = skip_damaged
        self._damaged = True

    def decode(self, packet: "av.Packet[av.stream.Stream]") -> Iterator[av.VideoFrame]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self._damaged = True
            return
        for frame in frames:
            self._damaged = frame.is_corrupt or packet.is_corrupt or (self._damaged and not frame.key_frame)
            if not (self._damaged and self._skip_damaged):
                yield frame
        self._damaged |= packet.is_corrupt
