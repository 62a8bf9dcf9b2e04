"""Choose the parts of a window that the tiers look at, and cut them out."""

from dataclasses import dataclass

import numpy as np

from keenwatch.analysis.windows import Window
from keenwatch.core.methods.boxes import WHOLE, Region
from keenwatch.core.methods.views import (
    VIEW_SIDE,
    Motion,
    busiest_square,
    motion_between,
    motion_within,
    panes,
    telling_index,
)
from keenwatch.video.pictures import Picture, cut_out, thumbnail
from keenwatch.video.sampler import Sample


@dataclass(frozen=True)
class Focus:
    """Where and when to look, in one pane of a window."""

    sample: Sample
    pane: Region
    size: tuple[float, float]
    """The pane's width and height, in pixels of the sharpest picture."""
    moving: Motion
    square: Region | None
    """Around what moves, or what last moved, in fractions of the pane."""

    @property
    def crop(self) -> Region:
        """The square, or else the pane, in fractions of the whole picture."""
        square, pane = self.square or WHOLE, self.pane
        x1, x2 = np.interp([square.x1, square.x2], [0, 1], [pane.x1, pane.x2]).tolist()
        y1, y2 = np.interp([square.y1, square.y2], [0, 1], [pane.y1, pane.y2]).tolist()
        return Region(x1, y1, x2, y2)

    @property
    def share(self) -> float:
        """The square's side, over the pane's shorter one."""
        square = self.square or WHOLE
        return max(square.x2 - square.x1, square.y2 - square.y1)

    @property
    def motion(self) -> float:
        return motion_within(self.moving, self.square) if self.square else 0

    def views(self, window: Window, frames: int) -> tuple[Picture, ...]:
        """The pane in up to so many frames, and then the crop, if there is one."""
        pictures = (self.sample.picture, *window.spread(frames)[1:])
        whole = tuple(cut_out(picture, self.pane, VIEW_SIDE) for picture in pictures)
        return (*whole, self.close_up(window)) if self.square else whole

    def close_up(self, window: Window) -> Picture:
        sharpest = window.sharpest if self.sample.frame == window.interval[-1].frame else self.sample.picture
        return cut_out(sharpest, self.crop, VIEW_SIDE)

    def clip(self, window: Window) -> tuple[Picture, ...]:
        return tuple(cut_out(sample.picture, self.crop, VIEW_SIDE) for sample in window.interval)


class Framing:
    def __init__(self) -> None:
        self._squares: dict[Region, Region] = {}
        """Where each pane last moved. Someone who has fallen stays there."""

    def choose(self, window: Window) -> list[Focus]:
        height, width = window.sharpest.shape[:2]
        samples = [*{sample.frame: sample for sample in window.interval}.values()]
        samples = samples if len(samples) > 1 else 2 * samples
        return [self._focus(samples, pane, width, height) for pane in panes(width, height)]

    def _focus(self, samples: list[Sample], pane: Region, width: int, height: int) -> Focus:
        thumbnails = [s.thumbnail if pane == WHOLE else thumbnail(s.picture, pane) for s in samples]
        motion, sample = motion_between(thumbnails), samples[telling_index(thumbnails)]
        size = width * (pane.x2 - pane.x1), height * (pane.y2 - pane.y1)
        if square := busiest_square(motion, *size):
            self._squares[pane] = square
        return Focus(sample, pane, size, motion, self._squares.get(pane))
