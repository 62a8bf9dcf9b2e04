import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keenwatch.video.camera_clock import CameraClock

stamps = st.one_of(st.none(), st.floats(-(2**33), 2**33), st.floats(0, 20))


@given(st.lists(st.tuples(stamps, st.floats(0.001, 20)), min_size=2, max_size=50))
def test_any_timestamps_give_rising_times_near_the_servers_clock(frames):
    clock, arrivals = CameraClock(), list(itertools.accumulate(wait for _, wait in frames))
    times = [clock.time_of(stamp, now) for (stamp, _), now in zip(frames, arrivals, strict=True)]
    assert all(before < after for before, after in itertools.pairwise(times))
    assert all(-3.001 <= time - now <= 1.001 for time, now in zip(times, arrivals, strict=True))


@pytest.mark.parametrize("rate", [0.98, 1.02])
def test_a_drifting_camera_clock_is_followed_closely_for_hours(rate):
    clock = CameraClock()
    assert max(abs(clock.time_of(now * rate, now) - now) for now in range(36_000)) < 0.01


def test_frames_that_arrive_in_a_burst_keep_their_spacing():
    clock = CameraClock()
    times = [clock.time_of(stamp, now) for stamp, now in [(0, 100), (0.5, 101.5), (1, 101.5), (1.5, 101.5)]]
    assert times == pytest.approx([100, 100.5, 101, 101.5], abs=0.15)
