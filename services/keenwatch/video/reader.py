"""Read a video file as timestamped frames. Pixels are converted only when a frame is used."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import VideoReformatter

from keenwatch.core.errors import InputError
from keenwatch.core.limits import MAX_GAP_S
from keenwatch.video.pictures import Picture, check_size, fitted_size

# Playlists and scripts (hls, concat, dash) would open other files or addresses, and FFmpeg plays text files as video.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,m4v,flv,asf,ogg,mxf,nut,ivf,obu,h264,hevc,mjpeg,gif,dhav,dv,rm"
_AUDIO_CONTAINERS = "wav,mp3,flac,aac"
_OPTIONS = {"format_whitelist": f"{_CONTAINERS},{_AUDIO_CONTAINERS},yuv4mpegpipe", "protocol_whitelist": "none"}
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


class VideoFile:
    """One pass over a file. Times start at 0 and never go back; `damage` is set once the frames run out."""

    def __init__(self, path: Path) -> None:
        try:
            self._file = path.open("rb")
        except OSError as error:
            raise InputError(str(error.strerror).lower()) from None
        try:
            self._container = self._open()
        except BaseException:
            self._file.close()
            raise
        self._stream = self._video_streams(self._container)[0]
        self._render = Renderer(self._stream)
        self.frames = 0
        self.end_s = 0.0
        self.damage: str | None = None

    def _open(self) -> av.container.InputContainer:
        if not self._file.peek(1):
            raise InputError("the file is empty")
        try:
            container = av.open(self._file, "r", container_options=_OPTIONS, metadata_errors="replace")
        except (av.FFmpegError, OSError):
            raise InputError("not a video file, or its header is missing") from None
        if not self._video_streams(container):
            raise InputError("it has sound but no video" if container.streams.audio else "it has no video")
        return container

    @staticmethod
    def _video_streams(container: av.container.InputContainer) -> list[av.VideoStream]:
        return [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()
        self._file.close()

    @property
    def declared_s(self) -> float | None:
        """The header's duration. Headers lie, so this is only good for a progress bar."""
        return self._container.duration / av.time_base if self._container.duration else None

    def __iter__(self) -> Iterator[Frame]:
        step = 1 / float(self._stream.guessed_rate or _FALLBACK_FPS)
        origin, last = None, 0.0
        for decoded in self._decode():
            check_size(decoded.width, decoded.height)
            time_s = self.end_s
            if decoded.pts is not None:
                if origin is None or not -1 < decoded.time - origin - last < MAX_GAP_S:
                    origin = decoded.time - self.end_s  # The first frame, or a jump where two recordings were joined.
                time_s = max(last, decoded.time - origin)
            if decoded.duration and decoded.time_base:
                step = min(float(decoded.duration * decoded.time_base), MAX_GAP_S)
            last, self.end_s = time_s, time_s + step
            self.frames += 1
            yield Frame(self.frames - 1, time_s, step, partial(self._render, decoded))
        if not self.frames:
            raise InputError("no frame of it can be decoded")
        if self.damage is None and self._is_cut_short():
            self.damage = f"the file is cut short after {self.end_s:.1f} s"

    def _decode(self) -> Iterator[av.VideoFrame]:
        if self._stream.codec_context is None:
            raise InputError("its video codec is not supported")
        try:
            for packet in self._container.demux(self._stream):
                if packet.is_corrupt:
                    self._note_damage()
                try:
                    for decoded in packet.decode():
                        if decoded.is_corrupt:
                            self._note_damage()
                        yield decoded
                except av.FFmpegError:
                    self._note_damage()  # Later packets may be whole.
        except (av.FFmpegError, OSError):
            self._note_damage()

    def _note_damage(self) -> None:
        self.damage = self.damage or f"the file is damaged or cut short at {self.end_s:.1f} s"

    def _is_cut_short(self) -> bool:
        """Whether the container promises data that the file does not hold."""
        size = self._file.seek(0, 2)
        if any(entry.pos + entry.size > size for entry in self._stream.index_entries[-1:]):
            return True
        match self._container.format.name:
            case "avi":
                return self.end_s < float(self._stream.frames * (self._stream.time_base or 0)) - 1
            case "matroska,webm" if length := self._stream.metadata.get("DURATION"):
                hours, minutes, seconds = map(float, length.split(":"))
                start = float((self._stream.start_time or 0) * (self._stream.time_base or 0))
                return self.end_s < hours * 3600 + minutes * 60 + seconds - start - 1
        return False


class Renderer:
    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self._reformatter = VideoReformatter()

    def __call__(self, decoded: av.VideoFrame, max_pixels: int) -> Picture:
        shown_width = round(decoded.width * (self._stream.sample_aspect_ratio or 1))
        width, height = fitted_size(max(1, shown_width), decoded.height, max_pixels)
        rgb = self._reformatter.reformat(decoded, width, height, "rgb24", interpolation="BICUBIC").to_ndarray()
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
