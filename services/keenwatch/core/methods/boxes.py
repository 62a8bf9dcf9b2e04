"""Places in the upright picture, as fractions of its width and height."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Region:
    x1: float
    y1: float
    x2: float
    y2: float


WHOLE = Region(0, 0, 1, 1)
PARTS = tuple(Region(x / 6, y / 6, (x + 2) / 6, (y + 2) / 6) for y in range(5) for x in range(5))
"""Overlapping ninths, so that anything small lies well inside one."""


@dataclass(frozen=True)
class Box:
    time_s: float
    x1: float
    y1: float
    x2: float
    y2: float
    confidence: float
