"""Follow objects from one decision to the next, with Norfair's tracker."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.dwell import Dwell

_MISSES = 5  # An object that has been there for a while may be hidden for this many decisions.
_LEAST_OVERLAP = 0.4
_LEAST_OVERLAP_OF_REACH = 0.1
_GRID = 10_000  # The tracker thinks in pixels.


@dataclass(frozen=True)
class CloseLook:
    box: Box
    lead: float
    """Over what it may be mistaken for."""
    words: float
    """The margin of the rule's words."""


@dataclass(eq=False)
class Track:
    box: Box
    dwell: Dwell = field(default_factory=Dwell)
    """Of its counting for the rule."""
    is_seen: bool = True
    look: CloseLook | None = None


class Tracks:
    def __init__(self, reach: float, left: Sequence[tuple[Box, Dwell]] = ()) -> None:
        """Boxes are matched by their overlap, once each has grown by `reach` times its length."""
        from norfair import NoFilterFactory, Tracker  # It is slow to import, and only an object rule needs it.

        self._reach = reach
        self._tracker = Tracker(
            "iou",
            1 - (_LEAST_OVERLAP_OF_REACH if reach else _LEAST_OVERLAP),
            hit_counter_max=_MISSES,
            initialization_delay=0,
            filter_factory=NoFilterFactory(),  # Decisions are too far apart for a velocity to hold.
            past_detections_length=0,
        )
        self._by_id: dict[int | None, Track] = {}
        dwells = dict(left)
        for track in self.update([*dwells]):
            track.dwell = dwells[track.box]

    @property
    def all(self) -> list[Track]:
        return [*self._by_id.values()]

    def update(self, boxes: Sequence[Box]) -> list[Track]:
        """The tracks of these boxes, and those that have only just gone out of sight."""
        from norfair import Detection

        followed = self._tracker.update([Detection(self._corners(box), data=box) for box in boxes])
        self._by_id = {each.id: self._by_id.get(each.id) or Track(each.last_detection.data) for each in followed}
        for each in followed:
            track = self._by_id[each.id]
            track.box, track.is_seen = each.last_detection.data, each.last_detection.age == each.age
        return self.all

    def _corners(self, box: Box) -> NDArray[np.float64]:
        grown = self._reach * max(box.x2 - box.x1, box.y2 - box.y1) + 1 / _GRID
        return np.asarray(_GRID * (np.array([[box.x1, box.y1], [box.x2, box.y2]]) + np.array([[-grown], [grown]])))
