import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keenwatch.analysis.search.index import ROW
from keenwatch.core.methods.hits import merged_hits


def spans(scores, starts=None, streams=None):
    starts, streams = starts or range(0, 2 * len(scores), 2), streams or [1] * len(scores)
    rows = np.array([(i, stream, s, s + 2, 0) for i, (stream, s) in enumerate(zip(streams, starts, strict=True))], ROW)
    return [(hit.start_s, hit.end_s) for hit in merged_hits(rows, np.array(scores, np.float32), nearness=2)]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0, 4, 9, 8, 9, 5, 0], [(4, 10)]),  # Its slopes are no part of it, and no hits of their own.
        ([9, 0, 8, 8, 0], [(0, 2), (4, 8)]),
        ([9, 5, 6, 0], [(0, 2)]),
    ],
)
def test_a_peak_is_a_hit_only_beyond_a_valley(scores, expected):
    assert spans(scores) == expected


def test_a_gap_or_another_stream_parts_equal_scores():
    assert spans([5, 5, 5, 5], starts=[0, 4, 60, 62], streams=[1, 1, 1, 2]) == [(0, 6), (60, 62), (62, 64)]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30))
def test_hits_never_overlap_and_the_first_has_the_best_moment(scores):
    found = spans(scores)
    assert max(scores[int(found[0][0]) // 2 : int(found[0][1]) // 2]) == max(scores)
    assert all(a[1] < b[0] for a, b in zip(sorted(found), sorted(found)[1:], strict=False))
