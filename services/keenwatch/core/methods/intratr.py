"""IntraTR, from URF-HVAA: find a video's most suspicious stretch, and decide whether it deserves a second look."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

# Sums of ratings and of times in seconds carry rounding error, which must not decide a tie or a boundary.
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Stretch:
    start: float
    end: float
    surrogate: float  # the mean probability inside the stretch


def stretch_length(total: float, minimum: float) -> float:
    """A tenth of the video, and at least `minimum`.

    Under the authors' rule, `total` is the last clip's first frame (`starts[-1]`), not the frame count.
    """
    return max(minimum, total / 10)


def suspicious_stretch(
    starts: Sequence[float], probabilities: Sequence[float], total: float, length: float, *, cut_short: bool = False
) -> Stretch:
    """The earliest window with the highest mean of the scores that start inside it.

    Score i holds from `starts[i]` (ascending) and the video ends at `total`, in frames or in seconds. Windows are
    whole, and a video shorter than `length` is one window. `cut_short` is the authors' rule: a window starts at every
    score, and those that run past the end are kept with the scores that they have.
    """
    times = np.asarray(starts, dtype=np.float64)
    if len(times) == 0 or len(times) != len(probabilities) or length <= 0:
        raise ValueError("a stretch needs a positive length, at least one score, and a start for each score")
    count = len(times)
    if not cut_short:
        # The first window that reaches the end is the last, so the final scores are in some window.
        count = min(count, int(np.searchsorted(times + length, total - _TOLERANCE)) + 1)
    first = np.arange(count)
    past = np.maximum(np.searchsorted(times, times[:count] + length - _TOLERANCE), first + 1)
    sums = np.concatenate(([0.0], np.cumsum(probabilities)))
    means = (sums[past] - sums[first]) / (past - first)
    best = int(np.argmax(means >= means.max() - _TOLERANCE))
    start = float(times[best])
    end = min(start + length, total)
    if not cut_short:
        start = max(float(times[0]), min(start, total - length))
    return Stretch(start, end, float(np.mean(probabilities[best : past[best]])))


def is_doubtful(
    surrogate: float, probabilities: Sequence[float], margin: float | Literal["adaptive"], threshold: float = 0.5
) -> bool:
    """The gate: whether the surrogate is within the margin of the threshold. The adaptive margin is the variance."""
    width = float(np.var(probabilities)) if margin == "adaptive" else margin
    return abs(surrogate - threshold) <= width + _TOLERANCE


def smooth(probabilities: Sequence[float], sigma: float) -> NDArray[np.float64]:
    """Gaussian smoothing, with `sigma` in samples. A sigma of 0 changes nothing."""
    from scipy.ndimage import gaussian_filter  # slow to import, and live scoring never smooths

    return np.asarray(gaussian_filter(np.asarray(probabilities, dtype=np.float64), sigma))
