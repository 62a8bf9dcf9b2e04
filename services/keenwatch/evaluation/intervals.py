"""Confidence intervals by resampling whole videos, since the frames of one video are far from independent."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

Measure = Callable[[NDArray[np.intp]], Mapping[str, float | None]]


def confidence_intervals(measure: Measure, videos: int, resamples: int, seed: int = 0) -> dict[str, list[float]]:
    """95% percentile intervals. `measure` takes each video's number of copies; its undefined values are left out."""
    generator = np.random.default_rng(seed)
    samples: dict[str, list[float]] = defaultdict(list)
    for _ in range(resamples):
        copies = np.bincount(generator.integers(videos, size=videos), minlength=videos)
        for name, value in measure(copies).items():
            if value is not None:
                samples[name].append(value)
    return {name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in samples.items()}
