"""Read a video file as timestamped frames. Pixels are converted only when a frame is used."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import VideoReformatter

from keenwatch.core.errors import InputError
from keenwatch.core.limits import MAX_GAP_S
from keenwatch.video.ffmpeg import SIZE_LIMIT, decode, open_input
from keenwatch.video.pictures import Picture, check_size, fitted_size

# Playlists and scripts (hls, concat, dash) would open other files or addresses, and FFmpeg plays text files as video.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,live_flv,asf,wtv,ogg,mxf,nut,ivf,gif,dv,rm,yuv4mpegpipe",
    "h263,h264,hevc,vvc,av1,obu,mpegvideo,m4v,mjpeg,mpjpeg",  # Streams saved as they came.
    "dhav,hxvs,ifv,ingenient,iv8,lmlm4,luodat,lvf,mvr,mxg,nc,sdr2",  # Security cameras' and recorders' own.
    "wav,mp3,flac,aac",  # Only to say that they hold no video.
)
_OPTIONS = {"format_whitelist": ",".join(_FORMATS), "protocol_whitelist": "none"}
_HEADER_ONLY = {"codec_whitelist": "none", "analyzeduration": "1", "fpsprobesize": "0"}
_RATELESS_FORMATS = ("h264", "hevc", "vvc", "mjpeg", "mpjpeg")
_FALLBACK_FPS = 25


@dataclass(frozen=True)
class Frame:
    sequence: int
    time_s: float
    duration_s: float
    render: Callable[[int], Picture]
    """Gives the picture, shrunk to at most this many pixels."""
    arrived_s: float = field(default_factory=time.time, compare=False)
    """When it reached this process, in seconds since 1970."""
    after_overload: bool = False
    """Whether frames before it were skipped, because the server could not decode them in time."""


class VideoFile:
    """One pass over a file. Times start at 0 and never go back; `damage` is set once the frames run out.

    One thread may close it while another reads, which then gets a `ValueError`.
    """

    def __init__(self, path: Path) -> None:
        try:
            self._file = path.open("rb")
        except OSError as error:
            raise InputError(str(error.strerror).lower()) from None
        try:
            self._refuse_large_frames()
            self._container = self._open(_OPTIONS)
            self._stream = self._first_video(self._container)
        except BaseException:
            self._file.close()
            raise
        self._render = Renderer(self._stream)
        self._in_use = threading.Lock()  # FFmpeg crashes the process if it reads from what has been closed.
        self._damaged_at_s: float | None = None
        self._lost_s = 0.0
        self.frames = 0
        self.end_s = 0.0
        self.damage: str | None = None

    def _open(self, options: dict[str, str]) -> av.container.InputContainer:
        start = self._file.peek(8)
        if not start:
            raise InputError("the file is empty")
        try:
            return open_input(self._file, options)
        except (av.FFmpegError, OSError):
            if start[4:8] == b"ftyp":
                raise InputError(
                    "the index of this MP4 is missing or damaged, as when a recording or a copy is cut off; "
                    "copy it again, or repair it with a tool such as untrunc"
                ) from None
            raise InputError("not a video file, or its header is missing") from None

    def _refuse_large_frames(self) -> None:
        """An ordinary opening decodes the first frames, and in some containers no size limit reaches that decoder."""
        if not self._file.seekable():
            return
        with self._open(_OPTIONS | _HEADER_ONLY) as container, suppress(av.FFmpegError, OSError):
            for stream in (stream for stream in self._video_streams(container)[:1] if stream.codec_context):
                codec, packets = stream.codec_context, container.demux(stream)
                codec.options = dict(SIZE_LIMIT)
                check_size(codec.width, codec.height)
                while not codec.width and (packet := next(packets, None)) is not None:
                    decode(codec, packet)
        self._file.seek(0)

    def _first_video(self, container: av.container.InputContainer) -> av.VideoStream:
        if not (streams := self._video_streams(container)):
            raise InputError("it has sound but no video" if container.streams.audio else "it has no video")
        if streams[0].codec_context is None:
            raise InputError("its video codec is not supported")
        streams[0].codec_context.options = dict(SIZE_LIMIT)
        return streams[0]

    @staticmethod
    def _video_streams(container: av.container.InputContainer) -> list[av.VideoStream]:
        return [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._in_use:
            self._container.close()
            self._file.close()

    @property
    def declared_s(self) -> float | None:
        """The header's duration. Headers lie, so this is only good for a progress bar."""
        return self._container.duration / av.time_base if self._container.duration else None

    @property
    def assumed_fps(self) -> int | None:
        """Set for a raw stream that says nothing of its frame rate, whose times are therefore a guess."""
        name = self._container.format.name
        is_rateless = name in _RATELESS_FORMATS and ("jpeg" in name or not self._stream.codec_context.framerate)
        return _FALLBACK_FPS if is_rateless else None

    def __iter__(self) -> Iterator[Frame]:
        frames = self._frames()

        def next_frame() -> Frame | None:
            with self._in_use:
                if self._file.closed:
                    raise ValueError("the video has been closed")
                return next(frames, None)

        yield from iter(next_frame, None)

    def _frames(self) -> Iterator[Frame]:
        assumed_fps = self.assumed_fps
        step = 1 / float(assumed_fps or self._stream.guessed_rate or _FALLBACK_FPS)
        origin, last = None, 0.0
        for decoded in self._decode():
            time_s = self.end_s
            if decoded.pts is not None and not assumed_fps:
                if origin is None or not -1 < decoded.time - origin - last < MAX_GAP_S:
                    origin = decoded.time - self.end_s  # The first frame, or a jump where two recordings were joined.
                time_s = max(last, decoded.time - origin)
            if decoded.duration and decoded.time_base and not assumed_fps:
                step = min(float(decoded.duration * decoded.time_base), MAX_GAP_S)
            if self._damaged_at_s is not None:
                self._lost_s += max(time_s - self.end_s, 0) + step * decoded.is_corrupt
            last, self.end_s = time_s, time_s + step
            self.frames += 1
            yield Frame(self.frames - 1, time_s, step, partial(self._render, decoded))
        if not self.frames:
            raise InputError("no frame of it can be decoded")
        self.damage = self._describe_damage()

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            frames = decode(self._stream.codec_context, packet)
            if packet.is_corrupt or frames is None:
                self._note_damage()  # Later packets may be whole.
            for decoded in frames or ():
                if decoded.is_corrupt:
                    self._note_damage()
                yield decoded

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        try:
            yield from self._container.demux(self._stream)
        except (av.FFmpegError, OSError):
            flush: av.Packet[Any] = av.Packet()  # Brings out the frames that the decoder still holds.
            if time_base := self._stream.time_base:
                flush.time_base = time_base
            yield flush
            if self._container.format.name != "hxvs":  # FFmpeg fails on the index that ends every such file.
                self._note_damage()

    def _note_damage(self) -> None:
        if self._damaged_at_s is None:
            self._damaged_at_s = self.end_s

    def _describe_damage(self) -> str | None:
        promised_s = self._promised_s()
        if self._damaged_at_s is not None:
            where = f"the file is damaged or cut short at {self._damaged_at_s:.1f} s"
        elif self._index_passes_the_end() or self.end_s < promised_s - 1:
            where = f"the file is cut short after {self.end_s:.1f} s"
        else:
            return None
        whole_s = max(promised_s or self.declared_s or 0, self.end_s)
        unchecked_s = self._lost_s + whole_s - self.end_s
        return f"{where}, and {unchecked_s:.1f} s of {whole_s:.1f} s went unchecked" if unchecked_s >= 0.05 else where

    def _index_passes_the_end(self) -> bool:
        size = self._file.seek(0, 2)
        return any(entry.pos + entry.size > size for entry in self._stream.index_entries[-1:])

    def _promised_s(self) -> float:
        """The video track's own length, in the containers that state it reliably. Otherwise 0."""
        stream, time_base = self._stream, self._stream.time_base or 0
        start_s = float((stream.start_time or 0) * time_base)
        match self._container.format.name:
            case "hxvs":
                return self.declared_s or 0
            case "avi":
                return float(stream.frames * time_base)
            case "matroska,webm" if length := re.fullmatch(
                r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")
            ):
                hours, minutes, seconds = map(float, length.groups())
                return hours * 3600 + minutes * 60 + seconds - start_s
        return 0


class Renderer:
    """It works from any thread, and after the stream has been closed."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._pixel_aspect = stream.sample_aspect_ratio or 1
        self._scaler, self._converter, self._lock = VideoReformatter(), VideoReformatter(), threading.Lock()

    def __call__(self, decoded: av.VideoFrame, max_pixels: int) -> Picture:
        shown_width = round(decoded.width * self._pixel_aspect)
        width, height = fitted_size(max(1, shown_width), decoded.height, max_pixels)
        # FFmpeg has a fast way from a camera's usual format to RGB, but only where the size stays the same.
        between = None if decoded.format.name in ("yuv420p", "yuvj420p") and height % 2 == 0 else "rgb24"
        with self._lock:
            scaled = self._scaler.reformat(decoded, width, height, between, interpolation="BICUBIC", threads=1)
            rgb = self._converter.reformat(scaled, format="rgb24", threads=1).to_ndarray()
        return _upright(rgb.astype(np.uint8, copy=False), decoded)


def _upright(picture: Picture, decoded: av.VideoFrame) -> Picture:
    """Apply the display matrix, which holds mirroring as well as rotation."""
    if (matrix := decoded.side_data.get(SideData.DISPLAYMATRIX)) is not None:
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5]
        across, down = a, d
        if abs(b) > abs(a):
            picture, across, down = picture.transpose(1, 0, 2), c, b
        picture = picture[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
    return np.ascontiguousarray(picture)
