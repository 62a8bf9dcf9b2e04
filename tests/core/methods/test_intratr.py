import numpy as np
import pytest

from keenwatch.core.methods.intratr import Stretch, is_doubtful, smooth, stretch_length, suspicious_stretch


def test_finds_the_window_with_the_highest_mean():
    assert suspicious_stretch([0, 2, 4, 6, 8], [0.9, 0.0, 0.5, 1.0, 0.0], 10, 4) == Stretch(4, 8, 0.75)


def test_only_the_authors_rule_lets_one_last_score_stand_for_a_window():
    starts, scores = [0, 2, 4, 6], [0.5, 0.5, 0.0, 0.75]
    assert suspicious_stretch(starts, scores, 8, 4) == Stretch(0, 4, 0.5)
    assert suspicious_stretch(starts, scores, 8, 4, cut_short=True) == Stretch(6, 8, 0.75)


def test_a_short_video_is_one_window():
    assert suspicious_stretch([0, 2], [0.25, 0.75], 3, 10) == Stretch(0, 3, 0.5)


def test_the_last_whole_window_ends_with_the_video():
    assert suspicious_stretch([0, 2, 4, 6], [0, 0, 0.5, 1], 7, 4) == Stretch(3, 7, 0.75)


def test_a_stretch_of_a_stream_stays_inside_its_scores():
    assert suspicious_stretch([100, 102], [0.5, 1], 104, 10) == Stretch(100, 104, 0.75)


def test_ties_go_to_the_earliest_window():
    assert suspicious_stretch(range(1000), [0.1] * 1000, 1000, 7).start == 0


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("cut_short", [False, True])
def test_frames_and_seconds_agree_with_a_plain_search(seed, cut_short):
    generator = np.random.default_rng(seed)
    scores = (generator.integers(0, 11, generator.integers(20, 80)) / 10).tolist()
    starts, total, length = 16 * np.arange(len(scores)), 16 * len(scores), 16 * 15
    windows = range(len(scores) if cut_short else len(scores) - 14)
    frames = suspicious_stretch(starts, scores, total, length, cut_short=cut_short)
    seconds = suspicious_stretch(starts / 30, scores, total / 30, length / 30, cut_short=cut_short)
    assert frames.surrogate == pytest.approx(max(np.mean(scores[i : i + 15]) for i in windows))
    assert (seconds.start * 30, seconds.end * 30) == pytest.approx((frames.start, frames.end))


@pytest.mark.parametrize(("starts", "scores", "length"), [([], [], 1), ([0, 1], [0.5], 1), ([0], [0.5], 0)])
def test_rejects_scores_that_make_no_window(starts, scores, length):
    with pytest.raises(ValueError, match="a stretch needs"):
        suspicious_stretch(starts, scores, 2, length)


def test_length_is_a_tenth_with_a_floor():
    assert (stretch_length(1000, 300), stretch_length(9000, 300)) == (300, 900)


@pytest.mark.parametrize(("surrogate", "doubtful"), [(0.449, False), (0.45, True), (0.55, True), (0.551, False)])
def test_the_gate_includes_both_edges(surrogate, doubtful):
    assert is_doubtful(surrogate, [], 0.05) is doubtful


def test_the_adaptive_margin_is_the_variance():
    assert is_doubtful(0.75, [0, 1], "adaptive")
    assert not is_doubtful(0.76, [0, 1], "adaptive")
    assert is_doubtful(0.9, [0, 1], "adaptive", threshold=0.7)


def test_smoothing_spreads_a_whole_number_peak_as_a_gaussian():
    smoothed = smooth([0] * 20 + [1] + [0] * 20, 2)
    assert smoothed.sum() == pytest.approx(1)
    assert smoothed[22] / smoothed[20] == pytest.approx(np.exp(-0.5))


def test_smoothing_keeps_what_it_cannot_spread():
    assert smooth([0.3], 10) == pytest.approx([0.3])
    assert smooth([0.1, 0.9], 0).tolist() == [0.1, 0.9]
