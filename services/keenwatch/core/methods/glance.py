"""The glance: a first look at a window by a small image-text model, which decides whether to ask anything more."""

import numpy as np
from numpy.typing import NDArray

GLANCE = "glance"
"""Its margin's name."""


def glance_margin(logits: NDArray[np.float32], alarming: int) -> float:
    """The log-odds of any alarming phrase against any ordinary one, averaged over pictures.

    The axes are pictures, wordings and phrases, with the first `alarming` phrases alarming.
    """
    phrases = logits.mean(1, dtype=np.float64)
    return float(np.mean(np.logaddexp.reduce(phrases[:, :alarming], 1) - np.logaddexp.reduce(phrases[:, alarming:], 1)))
