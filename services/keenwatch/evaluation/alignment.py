"""Give every frame of a video a truth and a score."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from keenwatch.evaluation.videos import Video

Alignment = Literal["completed", "available"]
ALIGNMENTS: tuple[Alignment, ...] = ("completed", "available")

# In frames. A time that was rounded to the millisecond still names its frame.
_SLACK = 0.05


def frame_truth(video: Video) -> NDArray[np.bool_]:
    truth = np.zeros(video.frames, dtype=np.bool_)
    for start_s, end_s in video.events:
        truth[math.ceil(start_s * video.fps - _SLACK) : math.floor(end_s * video.fps + _SLACK) + 1] = True
    return truth


def frame_scores(video: Video, alignment: Alignment) -> NDArray[np.float64]:
    """Completed: a decision covers the interval that ends at it. Available: the interval that starts at it."""
    scores = video.result.scores
    decisions_made = np.searchsorted(video.result.decided_s * video.fps - _SLACK, np.arange(video.frames), side="right")
    held = np.append(scores, scores[-1]) if alignment == "completed" else np.insert(scores, 0, 0.0)
    return held[decisions_made]
