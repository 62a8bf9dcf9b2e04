"""A margin for each kind of event, from how well pictures match alarming and ordinary phrases."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Margins = NDArray[np.float32]

CROP_ALONE = 2.0  # Ordinary things look about this much more alarming close up than in their setting.
_BRISK_MOTION = 0.3
_STILL_PENALTY = 3.0


def kind_margins(logits: NDArray[np.float32], sizes: Sequence[int]) -> Margins:
    """For each picture and kind, the log-odds of any of that kind's phrases against any ordinary one.

    The axes are pictures, wordings and phrases. The kinds' phrases come first, in groups of these `sizes`.
    """
    *kinds, ordinary = (
        np.logaddexp.reduce(group, 1) for group in np.split(logits.mean(1, dtype=np.float64), np.cumsum(sizes), 1)
    )
    return np.asarray(np.stack(kinds, 1) - ordinary[:, None], np.float32)


def with_crop(whole: Margins, crop: Margins) -> Margins:
    """Both count alike, except that a small event in a large picture has only its crop to speak for it."""
    return np.asarray(np.maximum((whole + crop) / 2, crop - CROP_ALONE))


def stillness_penalty(motion: float) -> float:
    """For events that are all motion: in one frame, people standing close look like people fighting."""
    return min(max(2 * math.log(_BRISK_MOTION / (motion + 0.005)), 0), _STILL_PENALTY)
