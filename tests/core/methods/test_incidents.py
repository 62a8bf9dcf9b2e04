import pytest

from keenwatch.core.methods.incidents import Hysteresis, IncidentTracker

DROPPED = None


def episodes(scores):
    """For each, its start, its end and when it closed. A window lasts 2 s."""
    tracker, found = IncidentTracker(Hysteresis(sustain=-1, hold_s=4)), []
    for index, score in enumerate(scores):
        if score is not DROPPED and (closed := tracker.step(2 * index, 2 * index + 2, score)[1]):
            found.append((closed.start_s, closed.end_s, 2 * index + 2))
    return found


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([3, -3, 3, -3, -3], [(0, 6, 10)]),
        ([3, DROPPED, DROPPED, -3, DROPPED, 3, -3, -3], [(0, 12, 16)]),
        ([3, DROPPED, -3, DROPPED, -3], [(0, 2, 10)]),
        ([-3, DROPPED, DROPPED, 3, -3, -3], [(6, 8, 12)]),
    ],
)
def test_only_calm_that_was_scored_closes_an_incident(scores, expected):
    assert episodes(scores) == expected
