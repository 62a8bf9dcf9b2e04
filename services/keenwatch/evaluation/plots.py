"""Draw the pooled curves and each video's scores. Needs the `plots` extra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from keenwatch.core.errors import InputError
from keenwatch.evaluation.alignment import ALIGNMENTS, frame_scores
from keenwatch.evaluation.frames import pool_frames
from keenwatch.evaluation.videos import Video


def write_plots(videos: Sequence[Video], folder: Path) -> None:
    try:
        (folder / "videos").mkdir(parents=True, exist_ok=True)
        if curves := _curves(videos):
            curves.savefig(folder / "curves.png")
        for video in videos:
            _timeline(video).savefig(folder / "videos" / f"{video.name}.png")
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from error


def _curves(videos: Sequence[Video]) -> Figure | None:
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    roc, precision_recall = figure.subplots(1, 2)
    for alignment in ALIGNMENTS:
        pool = pool_frames(videos, alignment)
        if not pool.has_both_kinds:
            return None
        measured = pool.measure()
        false_rate, true_rate, _ = roc_curve(pool.truth, pool.scores, sample_weight=pool.frames)
        roc.plot(false_rate, true_rate, label=f"{alignment}: AUC {measured['auc']:.2%}")
        precision, recall, _ = precision_recall_curve(pool.truth, pool.scores, sample_weight=pool.frames)
        precision_recall.step(recall, precision, where="post", label=f"{alignment}: AP {measured['ap']:.2%}")
    roc.plot([0, 1], [0, 1], ":", color="grey", label="chance")
    roc.set(xlabel="False positive rate", ylabel="True positive rate")
    precision_recall.set(xlabel="Recall", ylabel="Precision", ylim=(0, 1.05))
    roc.legend(loc="lower right")
    precision_recall.legend(loc="lower left")
    return figure


def _timeline(video: Video) -> Figure:
    figure = Figure(figsize=(10, 3), layout="constrained")
    axes = figure.subplots()
    axes.step(np.arange(video.frames) / video.fps, frame_scores(video, "completed"), where="post")
    for start_s, end_s in video.events:
        axes.axvspan(start_s, end_s, color="tab:red", alpha=0.2)
    axes.set(xlabel="Seconds (labelled incidents are shaded)", ylabel="Score", xlim=(0, video.duration_s))
    axes.set_title(video.name, parse_math=False)
    return figure
