"""Places in the upright picture, as fractions of its width and height."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Region:
    x1: float
    y1: float
    x2: float
    y2: float


WHOLE = Region(0, 0, 1, 1)


@dataclass(frozen=True)
class Box:
    time_s: float
    x1: float
    y1: float
    x2: float
    y2: float
    confidence: float
