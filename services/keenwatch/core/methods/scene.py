"""What thumbnails alone say about a scene: whether it has changed, and whether the camera can see."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

THUMBNAIL_SIDE = 64
Thumbnail = NDArray[np.float32]
"""Grey levels from 0 to 255."""
Cells = NDArray[np.bool_]
State = Literal["ok", "covered", "frozen"]

_CHANGED_LEVELS = 8.0  # Well above what sensor and compression noise leave in a thumbnail.
_RELIT_LEVELS = 15.0
_GREY_LEVELS = 2.0
_SAME_SCENE_CORRELATION = 0.85
_FLAT_LEVELS = 1.5
_COVERED_AFTER_S = 4.0
_FROZEN_AFTER_S = 30.0
# In cells. A camera draws its clock along the top or the bottom edge, and its seconds are small.
_CLOCK_EDGE, _CLOCK_HEIGHT, _CLOCK_WIDTH = 8, 4, 5


def looks_the_same(first: Thumbnail, second: Thumbnail, apart_from: Cells | None = None) -> bool:
    changed = np.abs(first - second) >= _CHANGED_LEVELS
    return not (changed if apart_from is None else changed & ~apart_from).any()


def clock_in(thumbnails: Sequence[Thumbnail]) -> Cells | None:
    """Where the camera draws its seconds, if they tick in these pictures and nothing else changes."""
    rows, columns = np.nonzero(np.ptp(np.array(thumbnails), axis=0) >= _CHANGED_LEVELS)
    if not len(rows) or np.ptp(rows) >= _CLOCK_HEIGHT or np.ptp(columns) >= _CLOCK_WIDTH:
        return None
    if rows.max() >= _CLOCK_EDGE and rows.min() < THUMBNAIL_SIDE - _CLOCK_EDGE:
        return None
    cells = np.zeros((THUMBNAIL_SIDE, THUMBNAIL_SIDE), bool)
    # Other digits reach a little further, and the tens and the minutes stand to the left.
    cells[max(rows.min() - 1, 0) : rows.max() + 2, max(columns.min() - _CLOCK_WIDTH, 0) : columns.max() + 2] = True
    return cells


def is_still(thumbnails: Sequence[Thumbnail], clock: Cells | None) -> bool:
    """Whether they all look the same as the first, apart from the clock."""
    return all(looks_the_same(thumbnails[0], each, clock) for each in thumbnails)


def outline(thumbnail: Thumbnail) -> NDArray[np.float32]:
    """A unit vector that stands for the scene, where no model has made one. Its cosines are correlations."""
    coarse = thumbnail.reshape(16, THUMBNAIL_SIDE // 16, 16, -1).mean((1, 3)).ravel()
    coarse -= coarse.mean()
    return np.asarray(coarse / max(float(np.linalg.norm(coarse)), 1e-6))


def is_relit(before: Thumbnail, after: Thumbnail, colour_before: float, colour_after: float) -> bool:
    """The same scene in another light: all of it brighter or darker, or gone to or from infrared's grey."""
    brightness = abs(np.median(after - before)) > _RELIT_LEVELS
    infrared = (colour_before < _GREY_LEVELS) != (colour_after < _GREY_LEVELS)
    if not (brightness or infrared) or is_blank(before) or is_blank(after):
        return False
    return bool(np.corrcoef(before.ravel(), after.ravel())[0, 1] > _SAME_SCENE_CORRELATION)


def is_blank(thumbnail: Thumbnail) -> bool:
    """Almost no edges. A clock drawn by the camera, or a region painted out, is too little to count."""
    curvature = np.abs(np.diff(thumbnail, 2, axis=0)[:, 1:-1]) + np.abs(np.diff(thumbnail, 2, axis=1)[1:-1])
    return bool(np.count_nonzero(curvature < 2 * _FLAT_LEVELS) > 0.85 * curvature.size)


class HealthMonitor:
    def __init__(self, state: State = "ok") -> None:
        self.state = state
        self._last: Thumbnail | None = None
        self._last_clear_s = self._last_changed_s = 0.0

    def step(self, time_s: float, thumbnail: Thumbnail) -> State | None:
        """The new state, if it has just changed."""
        if self._last is None or not is_blank(thumbnail):
            self._last_clear_s = time_s
        if self._last is None or not np.array_equal(self._last, thumbnail):
            self._last_changed_s = time_s
        self._last, before = thumbnail, self.state
        if time_s - self._last_clear_s >= _COVERED_AFTER_S:
            self.state = "covered"
        else:
            self.state = "frozen" if time_s - self._last_changed_s >= _FROZEN_AFTER_S else "ok"
        return self.state if self.state != before else None
