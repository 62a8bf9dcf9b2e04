"""One window, as the rules see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from keenwatch.analysis.scoring.scored import Sight
from keenwatch.analysis.windows import Window
from keenwatch.core.methods.boxes import Box, Region
from keenwatch.core.methods.scene import THUMBNAIL_SIDE, looks_the_same
from keenwatch.core.methods.views import telling_index
from keenwatch.core.methods.zones import square_around
from keenwatch.core.priorities import Priority
from keenwatch.stages.messages import Match
from keenwatch.video.pictures import Picture, part_of
from keenwatch.video.sampler import Sample


@dataclass(eq=False)
class View:
    """A picture that words are judged on. The glance sees it at most once, however many rules ask."""

    cut: Callable[[], Picture]
    matches: tuple[Match, ...] = ()
    answers: dict[str, float] = field(default_factory=dict)
    """The language model's margins, by statement."""

    @cached_property
    def picture(self) -> Picture:
        return self.cut()


@dataclass(eq=False)
class Scene:
    window: Window
    priority: Priority
    sights: tuple[Sight, ...] = ()
    _crops: dict[Region, View] = field(default_factory=dict)

    @property
    def now_s(self) -> float:
        return self.window.end_s

    @cached_property
    def sample(self) -> Sample:
        """The newest, unless something came and went before it."""
        samples = self.window.interval
        return samples[telling_index([sample.thumbnail for sample in samples])]

    @property
    def sharpest(self) -> Picture:
        return self.window.sharpest if self.sample.frame == self.window.interval[-1].frame else self.sample.picture

    def crop(self, box: Box) -> View:
        picture = self.sharpest
        square = square_around(box, picture.shape[1], picture.shape[0])
        return self._crops.setdefault(square, View(lambda: part_of(picture, square)))

    def differs_from(self, earlier: Sample, region: Region) -> bool:
        x1, y1, x2, y2 = (int(edge * THUMBNAIL_SIDE) for edge in (region.x1, region.y1, region.x2, region.y2))
        cells = np.s_[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1]
        return not looks_the_same(earlier.thumbnail[cells], self.sample.thumbnail[cells])
