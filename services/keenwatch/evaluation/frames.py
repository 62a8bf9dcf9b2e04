"""AUC and AP over the frames of many videos, pooled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from keenwatch.evaluation.alignment import Alignment, frame_scores, frame_truth
from keenwatch.evaluation.videos import Video


@dataclass(frozen=True)
class FramePool:
    """Runs of frames with one truth and one score. Weighted by their length, they measure as the frames do."""

    video: NDArray[np.intp]
    truth: NDArray[np.bool_]
    scores: NDArray[np.float64]
    frames: NDArray[np.intp]

    @property
    def has_both_kinds(self) -> bool:
        return bool(self.truth.any() and not self.truth.all())

    def taking(self, copies: NDArray[np.intp]) -> "FramePool":
        """The pool with video i counted `copies[i]` times: a subset, or a resample."""
        frames = self.frames * copies[self.video]
        kept = frames > 0
        return FramePool(self.video[kept], self.truth[kept], self.scores[kept], frames[kept])

    def measure(self) -> dict[str, float | None]:
        if not self.has_both_kinds:
            return {"auc": None, "ap": None}
        return {
            "auc": float(roc_auc_score(self.truth, self.scores, sample_weight=self.frames)),
            "ap": float(average_precision_score(self.truth, self.scores, sample_weight=self.frames)),
        }


def pool_frames(videos: Sequence[Video], alignment: Alignment) -> FramePool:
    """Videos that are labelled only as a whole are left out, since no frame's truth is known."""
    video = np.repeat(np.arange(len(videos)), [each.frames for each in videos])
    truth = np.concatenate([frame_truth(each) for each in videos])
    scores = np.concatenate([frame_scores(each, alignment) for each in videos])
    changes = (video[1:] != video[:-1]) | (truth[1:] != truth[:-1]) | (scores[1:] != scores[:-1])
    starts = np.flatnonzero(np.insert(changes, 0, True))
    lengths = np.diff(starts, append=len(video))
    # Every measure sorts by score, which is quick on runs that are already in order.
    order = np.argsort(scores[starts])
    starts = starts[order]
    timed = np.array([not each.is_untimed for each in videos], np.intp)
    return FramePool(video[starts], truth[starts], scores[starts], lengths[order]).taking(timed)
