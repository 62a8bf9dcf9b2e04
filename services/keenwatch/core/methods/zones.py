"""Polygons and boxes in the picture, as fractions of its width and height."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keenwatch.core.methods.boxes import Box, Region

Polygon = Sequence[tuple[float, float]]

_INSET = 1e-3  # Keeps a point on the picture's edge inside a zone that reaches that edge.
_SETTING = 1.3
_SMALLEST_SIDE = 32


def is_inside(polygon: Polygon, x: ArrayLike, y: ArrayLike) -> NDArray[np.bool_]:
    """A point is inside if a line from it to the left crosses an odd number of edges."""
    across, down = np.clip(x, _INSET, 1 - _INSET), np.clip(y, _INSET, 1 - _INSET)
    inside = np.zeros(np.broadcast(across, down).shape, bool)
    for (x1, y1), (x2, y2) in zip(polygon, (*polygon[1:], polygon[0]), strict=True):
        if y1 != y2:
            inside ^= ((y1 > down) != (y2 > down)) & (across > x1 + (down - y1) * (x2 - x1) / (y2 - y1))
    return inside


def stands_in(polygon: Polygon, box: Box) -> bool:
    return bool(is_inside(polygon, (box.x1 + box.x2) / 2, box.y2))


def bounds(polygon: Polygon) -> Region:
    across, down = zip(*polygon, strict=True)
    return Region(min(across), min(down), max(across), max(down))


def grey_outside(polygon: Polygon, part: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`part` is a picture of the polygon's bounds."""
    region, (height, width) = bounds(polygon), part.shape[:2]
    across = region.x1 + (np.arange(width) + 0.5) / width * (region.x2 - region.x1)
    down = region.y1 + (np.arange(height) + 0.5) / height * (region.y2 - region.y1)
    return np.where(is_inside(polygon, across, down[:, None])[..., None], part, np.uint8(128))


def overlap(first: Box, second: Box) -> float:
    """The area that they share, over the area that they cover."""
    width = max(0, min(first.x2, second.x2) - max(first.x1, second.x1))
    height = max(0, min(first.y2, second.y2) - max(first.y1, second.y1))
    areas = sum((box.x2 - box.x1) * (box.y2 - box.y1) for box in (first, second))
    return width * height / max(areas - width * height, 1e-12)


def is_same_place(first: Box, second: Box) -> bool:
    return overlap(first, second) >= 0.5


def square_around(box: Box, width: int, height: int) -> Region:
    """The box and a little of its setting, in a picture of so many pixels."""
    side = max(_SETTING * (box.x2 - box.x1) * width, _SETTING * (box.y2 - box.y1) * height, _SMALLEST_SIDE)
    across, down = min(side / width, 1), min(side / height, 1)
    x = min(max((box.x1 + box.x2 - across) / 2, 0), 1 - across)
    y = min(max((box.y1 + box.y2 - down) / 2, 0), 1 - down)
    return Region(x, y, min(x + across, 1), min(y + down, 1))
