import pytest
from hypothesis import given
from hypothesis import strategies as st

from keenwatch.core.methods.calibration import Adaptation, Baseline, RunningBaseline, fit_baseline


def test_a_long_video_counts_no_more_than_a_short_one():
    assert fit_baseline([[0.0] * 100, [2.0]]) == Baseline(1.0, 1.0)


def test_a_baseline_follows_its_camera():
    running = RunningBaseline(Baseline(1, 2), Adaptation(prior_decisions=3))
    assert running.scale(1.5).apply(4) == 0
    running.learn(3)
    assert running.scale(0).zero == pytest.approx(1.5)


@given(st.lists(st.floats(-100, 100), max_size=50))
def test_a_baseline_never_leaves_its_limits(margins):
    running = RunningBaseline(Baseline(1, 2), Adaptation(up=1, down=0.5))
    for margin in margins:
        running.learn(margin)
    assert 0 <= running.scale(0).zero <= 3
