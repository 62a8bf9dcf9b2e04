"""Merge neighbouring moments that fit a search about equally well, so that one event is one hit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Cosines. Words fit any picture far less closely than another picture does, so their scores differ less.
NEAR_FOR_WORDS, NEAR_FOR_PICTURES = 0.02, 0.05
_LONGEST_GAP_S = 4.5  # Two dropped windows do not split an event.


@dataclass(frozen=True)
class Hit:
    stream: int
    start_s: float
    end_s: float
    score: float
    ids: tuple[int, ...]
    """Of its moments, the best first."""


def merged_hits(rows: NDArray[np.void], scores: NDArray[np.float32], nearness: float) -> list[Hit]:
    """The best first. Each row has an `id`, a `stream`, a `start_s` and an `end_s`."""
    order = np.lexsort((rows["start_s"], rows["stream"]))
    rows, scores = rows[order], scores[order]
    hits = []
    for run in _unbroken_runs(rows):
        for span in _summits(scores[run].tolist(), nearness):
            near, fits = rows[run][span], scores[run][span]
            ids = tuple(near["id"][np.argsort(-fits)].tolist())
            start_s, end_s = float(near["start_s"][0]), float(near["end_s"].max())
            hits.append(Hit(int(near["stream"][0]), start_s, end_s, float(fits.max()), ids))
    return sorted(hits, key=lambda hit: -hit.score)


def _unbroken_runs(rows: NDArray[np.void]) -> Iterator[slice]:
    first, reached_s, last_stream = 0, -np.inf, None
    for index, (stream, start_s, end_s) in enumerate(rows[["stream", "start_s", "end_s"]].tolist()):
        if index and (stream != last_stream or start_s > reached_s + _LONGEST_GAP_S):
            yield slice(first, index)
            first, reached_s = index, -np.inf
        reached_s, last_stream = max(reached_s, end_s), stream
    if len(rows):
        yield slice(first, len(rows))


def _summits(scores: list[float], nearness: float) -> Iterator[slice]:
    """Around each peak, the scores that are near it. A lower peak counts only beyond a valley deeper than that."""
    taken = [False] * len(scores)
    for peak in sorted(range(len(scores)), key=lambda index: -scores[index]):
        floor, first, last = scores[peak] - nearness, peak, peak
        if taken[peak]:
            continue
        while first and not taken[first - 1] and scores[first - 1] >= floor:
            first -= 1
        while last + 1 < len(scores) and not taken[last + 1] and scores[last + 1] >= floor:
            last += 1
        is_a_slope = any(0 <= side < len(scores) and taken[side] for side in (first - 1, last + 1))
        taken[first : last + 1] = [True] * (last + 1 - first)
        if not is_a_slope:
            yield slice(first, last + 1)
