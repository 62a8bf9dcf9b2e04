"""Pick frames on a regular grid of ticks, using only frames that have already arrived."""

import copy
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from keenwatch.core.methods.scene import Thumbnail
from keenwatch.core.stream_state import Place
from keenwatch.video.pictures import Picture, thumbnail
from keenwatch.video.reader import Frame

PAPER_FPS = 30
LONGEST_FRAME_S = 2.0  # Frames further apart than this have a pause between them.
TOLERANCE_S = 1e-3  # Matroska and FLV round timestamps to milliseconds.


@dataclass(frozen=True)
class Sample:
    tick: int
    time_s: float
    frame: int
    """The sequence number of the frame that this shows. Samples that share it share one embedding."""
    picture: Picture
    last: bool = False
    """The stream's final frame, stamped with the stream's end. It takes the next free tick."""
    arrived_s: float = field(default_factory=time.time, compare=False)
    """When the frame that made this tick due reached this process, in seconds since 1970."""
    origin_s: float = 0
    """The time of the stream's first tick."""
    age_s: float = 0
    """How long its frame had been showing by then."""
    detail: Picture | None = field(default=None, compare=False)
    """The same frame with more pixels, to cut crops from. Only a tick that ends a window has it."""
    decoded_s: float = field(default_factory=time.time, compare=False)

    @cached_property
    def thumbnail(self) -> Thumbnail:
        return thumbnail(self.picture)

    def without_detail(self) -> "Sample":
        lighter = copy.copy(self)  # Unlike `replace`, this keeps the thumbnail.
        vars(lighter)["detail"] = None
        return lighter


@dataclass(frozen=True)
class Detail:
    every_ticks: int
    render: Callable[[Frame, Picture], Picture | None]
    """Given a frame and its ordinary picture; None where that already has all of the frame's pixels."""


class Sampler:
    """Gives each tick the latest frame at or before it.

    With `by_frames`, ticks fall every `step_s * 30` frames whatever the frame rate, as in the papers. A pause
    between two frames counts for as many frames as it would have held.
    """

    def __init__(
        self,
        step_s: float,
        render: Callable[[Frame], Picture],
        *,
        by_frames: bool = False,
        detail: Detail | None = None,
    ) -> None:
        self._step_s = step_s
        self._render = render
        self._by_frames = by_frames
        self._detail, self._has_given_detail = detail, False
        self._tick = 0
        self._index = -1
        self._origin_s = self._arrived_s = 0.0
        self._is_resumed = False
        self._frame: Frame | None = None
        self._picture: Picture | None = None

    def resume(self, place: Place) -> None:
        self._origin_s, self._tick, self._is_resumed = place.origin_s, place.tick, True
        self._index = math.floor((place.tick * self._step_s + TOLERANCE_S) * PAPER_FPS) - 1

    def push(self, frame: Frame) -> Iterator[Sample]:
        if self._frame is None and not self._is_resumed:
            self._origin_s = frame.time_s
        self._arrived_s = frame.arrived_s
        pause_s = frame.time_s - self._frame.time_s if self._frame else 0
        index = self._index + (round(pause_s * PAPER_FPS) if pause_s > LONGEST_FRAME_S else 1)
        position = index / PAPER_FPS if self._by_frames else frame.time_s - self._origin_s
        if self._frame is None:  # After `resume`, the frames for the first ticks may never come.
            self._tick = max(self._tick, math.ceil((position - TOLERANCE_S) / self._step_s))
        yield from self._ticks_before(position - TOLERANCE_S)
        self._frame, self._picture, self._index = frame, None, index
        yield from self._ticks_before(position + TOLERANCE_S)

    def finish(self) -> Iterator[Sample]:
        if self._frame is None:
            return
        self._arrived_s = time.time()
        end_s = self._frame.time_s + max(self._frame.duration_s, 2 * TOLERANCE_S)
        if not self._by_frames:
            yield from self._ticks_before(end_s - self._origin_s - TOLERANCE_S)
        yield self._sample(self._frame, end_s, last=True)

    def over(self, frames: Iterable[Frame]) -> Iterator[Sample]:
        for frame in frames:
            yield from self.push(frame)
        yield from self.finish()

    def _ticks_before(self, position: float) -> Iterator[Sample]:
        while self._frame is not None and self._tick * self._step_s < position:
            time_s = self._origin_s + self._tick * self._step_s
            if self._by_frames:
                paused_s = self._tick * self._step_s - self._index / PAPER_FPS
                time_s = self._frame.time_s + (paused_s if paused_s > 1 / PAPER_FPS - TOLERANCE_S else 0)
            yield self._sample(self._frame, time_s)

    def _sample(self, frame: Frame, time_s: float, *, last: bool = False) -> Sample:
        if self._picture is None:
            self._picture = self._render(frame)
            self._thumbnail, self._has_given_detail = thumbnail(self._picture), False
        self._tick += 1
        tick, time_s = self._tick - 1, round(time_s, 6)
        age_s, detail = time_s - frame.time_s, None
        if self._detail and not self._has_given_detail and (last or (tick and tick % self._detail.every_ticks == 0)):
            detail, self._has_given_detail = self._detail.render(frame, self._picture), True
        sample = Sample(
            tick, time_s, frame.sequence, self._picture, last, self._arrived_s, self._origin_s, age_s, detail
        )
        vars(sample)["thumbnail"] = self._thumbnail  # Made once for each picture, and here in the decoding thread.
        return sample
