"""Measures of whole clips, which need no times: how a clip's top score ranks it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from keenwatch.evaluation.videos import Video


def measure_clips(videos: Sequence[Video]) -> dict[str, float | None]:
    """The share of pairs, one clip with an event and one without, in which the first has the higher top score.

    A scorer can win pairs by knowing what each source's footage looks like, but not pairs from one camera.
    """
    by_camera = defaultdict(list)
    for video in videos:
        by_camera[video.camera].append(video)
    wins, pairs = _contest(videos)
    same_wins, same_pairs = map(sum, zip(*map(_contest, by_camera.values()), strict=True))
    return {
        "auc": wins / pairs if pairs else None,
        "same_camera_auc": same_wins / same_pairs if same_pairs else None,
        "same_camera_pairs": same_pairs,
    }


def _contest(videos: Sequence[Video]) -> tuple[float, int]:
    abnormal = [video.result.scores.max() for video in videos if video.classes]
    normal = np.sort([video.result.scores.max() for video in videos if not video.classes])
    wins = np.searchsorted(normal, abnormal, "left").sum() + np.searchsorted(normal, abnormal, "right").sum()
    return float(wins / 2), len(abnormal) * len(normal)
