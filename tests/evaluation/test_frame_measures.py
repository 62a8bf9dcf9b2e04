import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from keenwatch.evaluation.alignment import ALIGNMENTS, frame_scores, frame_truth
from keenwatch.evaluation.frames import pool_frames
from keenwatch.evaluation.intervals import confidence_intervals
from keenwatch.evaluation.results import Result
from keenwatch.evaluation.videos import Video


def video(decided_s, scores, fps, frames, events=()):
    return Video(Result("v", np.array(decided_s), np.array(scores), decided_s[-1]), fps, frames, events)


def test_the_two_alignments():
    clip = video([2.0, 4.0], [7.0, -3.0], 1, 6)
    assert frame_scores(clip, "completed").tolist() == [7, 7, -3, -3, -3, -3]
    assert frame_scores(clip, "available").tolist() == [0, 0, 7, 7, -3, -3]


def test_times_rounded_to_the_millisecond_keep_their_frames():
    clip = video([0.533, 1.067, 1.6], [0.0, 1.0, 2.0], 30, 48, ((0.067, 0.133),))
    assert frame_scores(clip, "completed").tolist() == [0] * 16 + [1] * 16 + [2] * 16
    assert np.flatnonzero(frame_truth(clip)).tolist() == [2, 3, 4]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_a_resampled_pool_measures_as_its_frames_do(seed, alignment):
    generator = np.random.default_rng(seed)
    clips = [
        video([2.0, 4.0, 6.0], generator.integers(-2, 3, 3) / 2, 25, 160, ((start, start + 1.5),))
        for start in generator.uniform(0, 6, 4)
    ]
    drawn = [clips[index] for index in (0, 0, 2, 3, 3, 3)]
    truth = np.concatenate([frame_truth(clip) for clip in drawn])
    scores = np.concatenate([frame_scores(clip, alignment) for clip in drawn])
    assert pool_frames(clips, alignment).taking(np.array([2, 0, 1, 3])).measure() == pytest.approx(
        {"auc": roc_auc_score(truth, scores), "ap": average_precision_score(truth, scores)}
    )


def test_an_interval_of_a_mean_matches_the_normal_approximation():
    values = np.tile([0.0, 1.0], 200)
    intervals = confidence_intervals(lambda copies: {"mean": copies @ values / 400, "undefined": None}, 400, 1000)
    assert intervals == {"mean": pytest.approx([0.5 - 0.049, 0.5 + 0.049], abs=0.006)}
