"""A second crop in a large, busy picture, where an event need not be what moves most."""

import math
from dataclasses import replace

import numpy as np

from keenwatch.analysis.scoring.framing import Focus
from keenwatch.core.methods.boxes import PARTS, Region
from keenwatch.core.methods.phrases import Margins
from keenwatch.core.methods.views import VIEW_SIDE, busiest_square, only_within

_LEAST_SIDE = 2.4 * VIEW_SIDE  # In a smaller picture, a ninth has too few pixels to be worth a look.
_LARGEST_SHARE = 0.35
_JUST_SEEN = 2.0  # Taken off the margins around the last place searched, so that the next best gets its turn.


class Search:
    """For one pane."""

    def __init__(self, every_s: float) -> None:
        self._every_s, self._due_s = every_s, -math.inf
        self._last: Region | None = None
        self._followed: Focus | None = None

    def next(self, first: Focus, by_part: Margins, now_s: float) -> Focus | None:
        """The moving part that looked worst in the whole picture, apart from where the `first` crop was."""
        if min(first.size) < _LEAST_SIDE or not (self._followed or now_s >= self._due_s):
            return None
        self._due_s = now_s + self._every_s - 1e-3
        if self._followed and self._last:
            square = busiest_square(only_within(first.moving, self._last), *first.size, _LARGEST_SHARE)
            return replace(first, square=square or self._followed.square)
        seen = first.square if first.square and first.share <= _LARGEST_SHARE + 0.01 else None
        worth = by_part - [_JUST_SEEN * _holds_centre(part, self._last) for part in PARTS]
        for part in (PARTS[index] for index in np.argsort(-worth)):
            square = busiest_square(only_within(first.moving, part), *first.size, _LARGEST_SHARE)
            if square and not _holds_centre(square, seen):
                self._last = part
                return replace(first, square=square)
        return None

    def follow(self, focus: Focus | None) -> None:
        """A place that looked suspicious is searched again in the next window."""
        self._followed = focus


def _holds_centre(region: Region, of: Region | None) -> bool:
    return (
        of is not None
        and region.x1 <= (of.x1 + of.x2) / 2 <= region.x2
        and region.y1 <= (of.y1 + of.y2) / 2 <= region.y2
    )
