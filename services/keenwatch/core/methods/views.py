"""Where to look: the panes of a very wide or tall picture, the square where most moves, and the telling frame."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.methods.boxes import Region
from keenwatch.core.methods.scene import THUMBNAIL_SIDE, Thumbnail

Motion = NDArray[np.float32]
"""For each cell of a thumbnail: from 0 where it is still, to 1 where it changes outright with every picture."""

VIEW_SIDE = 224
"""Pixels, as the image-text models take them."""
_PANE_ASPECT = 1.6
_MOST_PANES = 4
_NOISE_LEVELS = 3.0
_OUTRIGHT_LEVELS = 40.0
_LEAST_MOTION = 0.5  # In cells. A clock that the camera draws makes less.
_SHARES = (1.0, 0.7, 0.5, 0.35, 0.25, 0.18)  # Of the short side.
_SMALLEST_ENLARGED_SHARE = 0.35
_SMALLEST_SIDE = 96
_TIGHTNESS = 0.6  # At 0 the largest square always wins, and at 1 the smallest.
_MIDDLE = 0.8  # Only motion in this much of a square counts, which leaves some setting around it.
_BRIEF = 3.0


def panes(width: int, height: int) -> list[Region]:
    """Parts of an ordinary shape. An ordinary picture is one pane, and that of a dual-lens camera is two."""
    across, down = (min(max(1, round(a / _PANE_ASPECT)), _MOST_PANES) for a in (width / height, height / width))
    return [Region(x / across, y / down, (x + 1) / across, (y + 1) / down) for y in range(down) for x in range(across)]


def motion_between(thumbnails: Sequence[Thumbnail]) -> Motion:
    """A change of overall brightness is not motion."""
    changes = np.diff(np.array(thumbnails), axis=0)
    changes -= np.median(changes, axis=(1, 2), keepdims=True)
    return np.asarray(np.clip((np.abs(changes) - _NOISE_LEVELS) / _OUTRIGHT_LEVELS, 0, 1).mean(0))


def motion_within(motion: Motion, part: Region) -> float:
    return float(motion[_cells(part)].mean())


def only_within(motion: Motion, part: Region) -> Motion:
    kept = np.zeros_like(motion)
    kept[_cells(part)] = motion[_cells(part)]
    return kept


def _cells(part: Region) -> tuple[slice, slice]:
    x1, y1, x2, y2 = (int(edge * THUMBNAIL_SIDE) for edge in (part.x1, part.y1, part.x2, part.y2))
    return slice(y1, y2 + 1), slice(x1, x2 + 1)


def busiest_square(motion: Motion, width: float, height: float, largest_share: float = 1) -> Region | None:
    """The square with the most motion for its size, in a picture of so many pixels. None in a still scene."""
    if motion.sum() < _LEAST_MOTION:
        return None
    short = min(width, height)
    sums = np.pad(motion.cumsum(0, dtype=np.float64).cumsum(1), ((1, 0), (1, 0)))
    squares = []
    for share in (share for share in _SHARES if share <= largest_share):
        side = share * short
        if share < 1 and side < (_SMALLEST_SIDE if share >= _SMALLEST_ENLARGED_SHARE else VIEW_SIDE):
            break
        across, down = (max(1, round(_MIDDLE * THUMBNAIL_SIDE * side / length)) for length in (width, height))
        inside = sums[down:, across:] - sums[:-down, across:] - sums[down:, :-across] + sums[:-down, :-across]
        top, left = map(int, np.unravel_index(inside.argmax(), inside.shape))
        part = motion[top : top + down, left : left + across]
        x1, x2 = _span_around(left, part.sum(0), side / width)
        y1, y2 = _span_around(top, part.sum(1), side / height)
        squares.append((inside.max() / share ** (2 * _TIGHTNESS), Region(x1, y1, x2, y2)))
    return max(squares, key=lambda square: square[0])[1]


def _span_around(first_cell: int, weights: Motion, length: float) -> tuple[float, float]:
    centre = (first_cell + np.average(np.arange(len(weights)) + 0.5, weights=weights)) / THUMBNAIL_SIDE
    start = float(min(max(centre - length / 2, 0), 1 - length))
    return start, min(start + length, 1)


def telling_index(thumbnails: Sequence[Thumbnail]) -> int:
    """The newest picture, unless something came and went: one between differs from both ends far more than they do."""

    def distance(first: Thumbnail, second: Thumbnail) -> float:
        return float(motion_between([first, second]).sum())

    first, *between, last = thumbnails
    apart = [min(distance(first, each), distance(each, last)) for each in between]
    if apart and max(apart) > _BRIEF * max(distance(first, last), _LEAST_MOTION):
        return 1 + int(np.argmax(apart))
    return len(thumbnails) - 1
