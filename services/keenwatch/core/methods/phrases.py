"""One margin from how well pictures match alarming and ordinary phrases."""

import numpy as np
from numpy.typing import NDArray


def phrase_margin(logits: NDArray[np.float32], alarming: int) -> float:
    """The log-odds of any alarming phrase against any ordinary one, averaged over pictures.

    The axes are pictures, wordings and phrases, with the first `alarming` phrases alarming.
    """
    phrases = logits.mean(1, dtype=np.float64)
    return float(np.mean(np.logaddexp.reduce(phrases[:, :alarming], 1) - np.logaddexp.reduce(phrases[:, alarming:], 1)))
