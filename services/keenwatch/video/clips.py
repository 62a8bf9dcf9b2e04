"""Keep a stream's recent pictures, and cut clips from them.

Clips are encoded anew, so they play in any browser whatever the camera sends, and ignored regions stay painted out.
"""

import io
import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
from PIL import Image

from keenwatch.video.pictures import Picture, to_jpeg
from keenwatch.video.reader import Frame

_MILLISECOND = Fraction(1, 1000)


class Still(NamedTuple):
    time_s: float
    jpeg: bytes


class StillBuffer:
    """One thread may add to it while another reads."""

    def __init__(self, fps: float, keep_s: float) -> None:
        self._fps = fps
        self._stills: deque[Still] = deque(maxlen=math.ceil(fps * keep_s))

    def wants(self, time_s: float) -> bool:
        return not self._stills or self._slot(time_s) != self._slot(self._stills[-1].time_s)

    def add(self, time_s: float, picture: Picture) -> None:
        if self.wants(time_s):
            self._stills.append(Still(time_s, to_jpeg(picture)))

    @property
    def newest(self) -> Still | None:
        return self._stills[-1] if self._stills else None

    def between(self, start_s: float, end_s: float) -> list[Still]:
        """Begins with the still that was showing at `start_s`."""
        stills = sorted(still for still in self._stills.copy() if still.time_s <= end_s)
        return stills[max(0, sum(still.time_s <= start_s for still in stills) - 1) :]

    def _slot(self, time_s: float) -> int:
        return math.floor(time_s * self._fps + 1e-6)


class FileStills:
    """Reads forward through a file, and makes pictures only where they are wanted."""

    def __init__(self, frames: Iterable[Frame], render: Callable[[Frame], Picture]) -> None:
        self._frames, self._render = iter(frames), render
        self._next: Frame | None = None

    def fill(self, buffer: StillBuffer, start_s: float, end_s: float) -> None:
        while frame := self._next or next(self._frames, None):
            self._next = frame if frame.time_s > end_s else None
            if self._next:
                return
            if frame.time_s + frame.duration_s > start_s and buffer.wants(frame.time_s):
                buffer.add(frame.time_s, self._render(frame))


def stills_of(clip: bytes, start_s: float) -> list[Still]:
    with av.open(io.BytesIO(clip), "r", format="mp4") as container:
        frames = container.decode(video=0)
        return [
            Still(start_s + frame.time, to_jpeg(np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)))
            for frame in frames
        ]


def encode_clip(stills: Sequence[Still]) -> bytes:
    """H.264 in MP4, with each still at its own time and all at the last one's size."""
    buffer, last_pts = io.BytesIO(), -1
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 5, {"preset": "veryfast", "crf": "26", "bf": "0", "threads": "1"})
        stream.width, stream.height = (side + side % 2 for side in Image.open(io.BytesIO(stills[-1].jpeg)).size)
        stream.codec_context.time_base = _MILLISECOND
        for still in stills:
            frame = av.VideoFrame.from_image(Image.open(io.BytesIO(still.jpeg)))  # type: ignore[no-untyped-call]
            last_pts = max(last_pts + 1, round((still.time_s - stills[0].time_s) / _MILLISECOND))
            frame.pts, frame.time_base = last_pts, _MILLISECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return buffer.getvalue()
