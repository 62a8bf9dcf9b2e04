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


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.2] + [-0.4] * 20, [(0, 12, 12)]),
        ([0.2] * 6 + [4, 4, -3, -3], [(0, 12, 14), (12, 16, 20)]),
        ([5] + [0.2] * 5 + [1, 2.5, 4, -3, -3], [(0, 16, 18), (16, 18, 22)]),
        ([0.2, 2, 4, 5] + [4, 5.5, 3, 6] * 50 + [-3, -3], [(0, 408, 412)]),
        ([step / 10 for step in range(1, 80)] + [-3, -3], [(0, 158, 162)]),
    ],
    ids=["a weak tail", "a stronger event", "a second event", "a flickering fire", "a growing fire"],
)
def test_an_incident_is_one_event(scores, expected):
    assert episodes(scores) == expected


@pytest.mark.parametrize(
    ("later", "opens"),
    [([2, 2.3, 2] * 20, False), ([2, 3], True), ([-0.2, -0.2, 1], True), ([0.3] * 10 + [1.5], True)],
    ids=["the same cause", "something stronger", "after a calm", "after the cause has faded"],
)
def test_what_caused_a_false_alarm_does_not_raise_another(later, opens):
    tracker = IncidentTracker(Hysteresis())
    tracker.step(0, 2, 2)
    assert tracker.end_as_false() and tracker.open is None
    assert any(tracker.step(2 * n, 2 * n + 2, score)[0] for n, score in enumerate(later, 1)) == opens
