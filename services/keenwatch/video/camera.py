"""One connection to a camera, as whole frames on the server's clock. It blocks, so it runs in a thread."""

import threading
import time
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import av

from keenwatch.config.settings import Live
from keenwatch.core.errors import InputError
from keenwatch.video.camera_clock import CameraClock, SteadyClock
from keenwatch.video.camera_connection import NOT_VIDEO, connect, silence
from keenwatch.video.camera_decoder import DecodingLag, WholeFrames
from keenwatch.video.reader import Frame, Renderer

CANNOT_DECODE = "the server cannot decode its cameras fast enough: use their sub-streams, or add cores"

_NO_PICTURE_S = 30.0  # Longer than cameras leave between keyframes.
_SNAPSHOT_EVERY_S = 0.5
_JPEG_KINDS = ("mpjpeg", "mjpeg")  # They have no timestamps, and FFmpeg makes them up at 25 a second.


def read_camera(url: str, live: Live, stop: threading.Event) -> Iterator[Frame]:
    """Ends only when stopped. Otherwise it raises an `InputError` that says why there are no more frames."""
    reader, kind = _Reader(live, stop), None
    while not stop.is_set():
        asked_s = time.monotonic()
        with connect(url, live.stall_s, kind) as container:
            kind = container.format.name
            packets = yield from reader.frames(container)
        if stop.is_set():
            return
        if kind not in _JPEG_KINDS or packets != 1:
            raise reader.failure("the stream ended")
        if not reader.sequence:
            raise InputError(NOT_VIDEO)
        stop.wait(asked_s + _SNAPSHOT_EVERY_S - time.monotonic())  # One picture and no more: a snapshot's address.


class _Reader:
    """It outlasts a container, since each snapshot comes in one of its own."""

    def __init__(self, live: Live, stop: threading.Event) -> None:
        self._live, self._stop = live, stop
        self._server_clock, self._camera_clock, self._lag = SteadyClock(), CameraClock(), DecodingLag()
        self._pictured_s = time.monotonic()
        self._has_skipped = False
        self.sequence = 0

    def frames(self, container: av.container.InputContainer) -> Generator[Frame, None, int]:
        """Returns how many packets of video there were."""
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise InputError("the stream has no video that can be decoded")
        stream, kind = container.streams.video[0], container.format.name
        if kind.startswith("mov"):
            raise InputError("this is a recording, not a live stream: use `keenwatch analyze`")
        render, decoder, count = Renderer(stream), WholeFrames(stream, skip_damaged=self._live.skip_damaged), 0
        has_stamps = kind not in _JPEG_KINDS
        for packet, waited_s in self._packets(container, stream):
            count += packet.size > 0
            self._lag.received(_stamp_s(packet) if has_stamps else None, waited_s)
            if self._lag.is_far_behind:
                self._has_skipped = True
                decoder.skip()
                continue
            arrived_s, started_s = time.time(), time.monotonic()
            for decoded in decoder.decode(packet):
                now_s = self._server_clock.now()
                time_s = self._camera_clock.time_of(decoded.time if has_stamps else None, now_s)
                if kind == "hls" and (early_s := min(time_s - now_s, 1)) > 0:  # A segment arrives all at once.
                    self._stop.wait(early_s)
                    started_s += early_s
                yield Frame(self.sequence, time_s, 0, partial(render, decoded), arrived_s, self._has_skipped)
                self.sequence, self._pictured_s, self._has_skipped = self.sequence + 1, time.monotonic(), False
            self._lag.worked(time.monotonic() - started_s)
        return count

    def failure(self, reason: str) -> InputError:
        """A camera drops a viewer who falls behind, or its packets, and that is not the camera's fault."""
        return InputError(CANNOT_DECODE if self._has_skipped else reason)

    def _packets(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator[tuple["av.Packet[Any]", float]]:
        """The stream's packets, each with how long it was waited for."""
        packets = container.demux()  # Sound too, or a camera that sends nothing else would never be noticed.
        while not self._stop.is_set():
            asked_s, failure = time.monotonic(), None
            try:
                packet = next(packets, None)
            except (av.FFmpegError, OSError):
                packet, failure = None, self.failure("the connection was lost")
            # After a timeout FFmpeg may hand over what it held back, and would then wait as long again.
            if (waited_s := time.monotonic() - asked_s) >= self._live.stall_s:
                raise silence(self._live.stall_s)
            if failure:
                raise failure
            if packet is None:
                return
            if time.monotonic() - self._pictured_s > _NO_PICTURE_S:
                raise self.failure(f"no whole picture has come for {_NO_PICTURE_S:g} s")
            if packet.stream is stream:
                yield packet, waited_s


def _stamp_s(packet: "av.Packet[Any]") -> float | None:
    return None if packet.dts is None else float(packet.dts * packet.time_base)
