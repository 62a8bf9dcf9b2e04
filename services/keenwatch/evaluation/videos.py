"""Pair each video's results with its label, on one clock."""

from dataclasses import dataclass

from keenwatch.core.errors import InputError
from keenwatch.evaluation.labels import Label, Labels
from keenwatch.evaluation.names import name_some, video_folder, video_name
from keenwatch.evaluation.results import Result, Results


@dataclass(frozen=True)
class Video:
    result: Result
    fps: float
    frames: int
    events: tuple[tuple[float, float], ...]  # abnormal ranges in seconds, both ends included
    classes: frozenset[str] = frozenset()
    folder: str = ""
    named_camera: str = ""

    @property
    def camera(self) -> str:
        """A video whose camera is not named is taken to have one of its own."""
        return self.named_camera or self.result.stream

    @property
    def is_untimed(self) -> bool:
        """It holds an event, but the label does not say when."""
        return bool(self.classes) and not self.events

    @property
    def name(self) -> str:
        return video_name(self.result.stream)

    @property
    def duration_s(self) -> float:
        return self.frames / self.fps


def pair_videos(results: Results, labels: Labels, fps: float | None = None) -> list[Video]:
    """`fps` serves the videos whose results give no rate. A video on one side only is an error."""
    results.require([label.video for label in labels.videos.values()], labels.path)
    videos, unlabelled = [], []
    for _, result in sorted(results.videos.items()):
        if label := labels.find(result.stream):
            videos.append(_pair(result, label, result.fps or fps or labels.default_fps, labels.in_frames))
        else:
            unlabelled.append(result.stream)
    if unlabelled:
        raise InputError(f"{labels.path}: no label for {name_some(unlabelled)}")
    return videos


def _pair(result: Result, label: Label, fps: float, in_frames: bool) -> Video:
    per_second = fps if in_frames else 1.0
    events = tuple((start / per_second, end / per_second) for start, end in sorted(label.ranges))
    frames = result.frames or max(1, round(result.end_s * fps))
    return Video(result, fps, frames, events, label.classes, video_folder(label.video), label.camera)
