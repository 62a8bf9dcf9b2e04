"""Moments' embeddings in memory, a byte for each number, compared with a query by Faiss."""

from collections.abc import Sequence
from dataclasses import dataclass

import faiss
import numpy as np
from numpy.typing import NDArray

from keenwatch.core.methods.contrast import Vectors
from keenwatch.core.methods.hits import Hit, merged_hits
from keenwatch.core.methods.memory import Vector

ROW = np.dtype([("id", "i8"), ("stream", "i8"), ("start_s", "f8"), ("end_s", "f8"), ("time_s", "f8")])
Rows = NDArray[np.void]

_CANDIDATES = (2_000, 50_000)  # The second is for a scene that fits all day, and so fills the first with one hit.


@dataclass(frozen=True)
class Filter:
    streams: Sequence[int] | None = None
    since_s: float = -np.inf
    until_s: float = np.inf
    without: Sequence[int] = ()
    """Rows, by id."""

    def passes(self, rows: Rows) -> NDArray[np.bool_]:
        passing = (self.since_s <= rows["time_s"]) & (rows["time_s"] < self.until_s)
        if self.streams is not None:
            passing &= np.isin(rows["stream"], self.streams)
        return passing & ~np.isin(rows["id"], self.without) if self.without else passing


class Block:
    """It never changes, so a search needs no lock."""

    def __init__(self, rows: Rows, embeddings: Vectors) -> None:
        faiss.omp_set_num_threads(1)  # For this thread. The other cores are the cameras'.
        self.rows, width = rows, embeddings.shape[1]
        self._index = faiss.IndexScalarQuantizer(
            width, faiss.ScalarQuantizer.QT_8bit_uniform, faiss.METRIC_INNER_PRODUCT
        )
        self._index.train(embeddings)  # It only finds their range.
        self._index.add(embeddings)

    def best(self, query: Vector, wanted: Filter, count: int) -> tuple[Rows, Vector]:
        passing = wanted.passes(self.rows)
        if not (count := min(count, int(passing.sum()))):
            return self.rows[:0], np.zeros(0, np.float32)
        bits = np.packbits(passing, bitorder="little")
        only = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))  # type: ignore[call-arg, arg-type]
        (scores,), (places,) = self._index.search(query[None], count, params=only)
        return self.rows[places], scores


def best_hits(blocks: Sequence[Block], query: Vector, wanted: Filter, limit: int, nearness: float) -> list[Hit]:
    """It blocks, so it runs in a thread."""
    if not blocks:
        return []
    faiss.omp_set_num_threads(1)
    for count in _CANDIDATES:
        rows, scores = map(np.concatenate, zip(*(block.best(query, wanted, count) for block in blocks), strict=True))
        best = np.argpartition(-scores, count)[:count] if count < len(scores) else slice(None)
        hits = merged_hits(rows[best], scores[best], nearness)
        if len(hits) >= limit or len(scores) < count:
            break
    return hits[:limit]
