"""Boxes from heat maps, for models that cannot write one. Nothing here favours any part of the picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.methods.boxes import WHOLE, Box, Region
from keenwatch.core.methods.scene import Thumbnail

Heat = NDArray[np.float64]

_NOISE_LEVELS = 3.0
_BLUR_CELLS = 1.5
_TRIMMED = 0.1
_MOVING_SHARE = 0.005  # More than the digits of a clock that the camera draws.


def moving_region(current: Thumbnail, earlier: Sequence[Thumbnail]) -> Region | None:
    """The bounds of everything that differs from the earlier pictures; None in a still scene."""
    moving = np.abs(current - np.array([current, *earlier])).max(0) > _NOISE_LEVELS
    if moving.mean() < _MOVING_SHARE:
        return None
    (y1, x1), (y2, x2) = np.argwhere(moving).min(0) / moving.shape, (np.argwhere(moving).max(0) + 1) / moving.shape
    return Region(x1, y1, x2, y2)


def motion_heat(current: Thumbnail, earlier: Sequence[Thumbnail]) -> Heat:
    """Where the picture differs from earlier ones, apart from a change of overall brightness."""
    from scipy.ndimage import gaussian_filter

    changes = current - np.array(earlier, np.float64)
    changes -= np.median(changes, axis=(1, 2), keepdims=True)
    motion = np.maximum(np.abs(changes) - _NOISE_LEVELS, 0).mean(0)
    # The root keeps faint, wide motion such as smoke from being drowned by a small bright thing.
    return np.asarray(np.sqrt(gaussian_filter(motion, _BLUR_CELLS)))


def evidence_heat(margins: NDArray[np.float64]) -> Heat:
    """From a margin for each tile: the tiles that stand out from the rest."""
    return np.asarray(np.maximum(margins - np.median(margins), 0) ** 3)


def box_around(heat: Heat, time_s: float, within: Region = WHOLE) -> Box:
    """The box that leaves a tenth of the heat outside each side. Its confidence is the share of heat that it holds."""
    heat = heat / heat.sum() if heat.any() else np.full(heat.shape, 1 / heat.size)
    spans, covered = [], []
    for profile, start, end in ((heat.sum(0), within.x1, within.x2), (heat.sum(1), within.y1, within.y2)):
        edges = np.linspace(start, end, len(profile) + 1)
        low, high = np.interp([_TRIMMED, 1 - _TRIMMED], np.concatenate(([0], profile.cumsum())), edges)
        spans.append((float(low), float(high)))
        covered.append(np.diff(edges.clip(low, high)) / np.diff(edges))
    (x1, x2), (y1, y2) = spans
    return Box(time_s, x1, y1, x2, y2, float(covered[1] @ heat @ covered[0]))
