"""Gather the measures into the object that `keenwatch evaluate --json` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keenwatch.evaluation.clips import measure_clips
from keenwatch.evaluation.frames import pool_frames
from keenwatch.evaluation.incidents import Alarm, match_alarms, measure_calm, measure_incidents
from keenwatch.evaluation.intervals import confidence_intervals
from keenwatch.evaluation.names import name_some, video_key
from keenwatch.evaluation.tiou import LocatedFrame, measure_tiou
from keenwatch.evaluation.videos import Video

Report = dict[str, Any]


class _Scoreboard:
    """Measures any selection of the videos, given as each one's number of copies."""

    def __init__(self, videos: Sequence[Video], alarms: Mapping[str, Sequence[Alarm]] | None) -> None:
        self._videos = videos
        self._completed = pool_frames(videos, "completed")
        self._available = pool_frames(videos, "available")
        self._outcomes = (
            []
            if alarms is None
            else [match_alarms(video, alarms.get(video_key(video.result.stream), ())) for video in videos]
        )

    def measure(self, copies: NDArray[np.intp]) -> Report:
        completed, chosen = self._completed.taking(copies), _indices(copies)
        report: Report = {
            **completed.measure(),
            "available": self._available.taking(copies).measure(),
            "videos": int(copies.sum()),
            "frames": int(completed.frames.sum()),
            "clips": measure_clips([self._videos[index] for index in chosen]),
        }
        if self._outcomes:
            outcomes = [self._outcomes[index] for index in chosen]
            report |= {"incidents": measure_incidents(outcomes), "calm": measure_calm(outcomes)}
        return report

    def measure_where(self, chosen: Sequence[bool]) -> Report:
        return self.measure(np.array(chosen, dtype=np.intp))

    def headline(self, copies: NDArray[np.intp]) -> dict[str, float | None]:
        report = self.measure(copies)
        incidents = report.get("incidents", {})
        return {
            **{name: report[name] for name in ("auc", "ap")},
            **{f"available_{name}": value for name, value in report["available"].items()},
            "clip_auc": report["clips"]["auc"],
            **{name: incidents.get(name) for name in ("recall", "false_alarms_per_hour", "median_delay_s")},
        }


def report_scores(
    videos: Sequence[Video], alarms: Mapping[str, Sequence[Alarm]] | None = None, resamples: int = 0
) -> Report:
    board = _Scoreboard(videos, alarms)
    report = board.measure_where([True] * len(videos))
    report["classes"] = {
        name: board.measure_where([name in video.classes or not video.classes for video in videos])
        for name in sorted({name for video in videos for name in video.classes})
    }
    folders = sorted({video.folder for video in videos})
    if len(folders) > 1:
        report["folders"] = {
            name or ".": board.measure_where([video.folder == name for video in videos]) for name in folders
        }
    if resamples:
        report["intervals"] = confidence_intervals(board.headline, len(videos), resamples)
    report["notes"] = _notes(videos)
    if report["auc"] is None:
        report["notes"].append("AUC and AP need both normal and abnormal frames")
    return report


def add_tiou(report: Report, videos: Sequence[Sequence[LocatedFrame]], resamples: int = 0) -> None:
    def measure(copies: NDArray[np.intp]) -> dict[str, float]:
        return measure_tiou([frame for index in _indices(copies) for frame in videos[index]])

    report.update(measure(np.ones(len(videos), dtype=np.intp)), annotated_frames=sum(map(len, videos)))
    if resamples:
        report["intervals"].update(confidence_intervals(measure, len(videos), resamples))


def _indices(copies: NDArray[np.intp]) -> list[int]:
    return [index for index, count in enumerate(copies) for _ in range(count)]


def _notes(videos: Sequence[Video]) -> list[str]:
    """What would otherwise bend the figures unseen."""
    concerns = {
        "some decisions have no score, so a neighbour covers their frames": [
            video.name for video in videos if video.result.unscored
        ],
        "no times are labelled, so only the measures of clips and incidents count them": [
            video.name for video in videos if video.is_untimed
        ],
        "the recording is damaged": [video.name for video in videos if video.result.damage],
        "a labelled incident starts after the video's end; check the frame rate and units": [
            video.name for video in videos if any(start_s >= video.duration_s for start_s, _ in video.events)
        ],
    }
    notes = [f"{concern}: {name_some(names)}" for concern, names in concerns.items() if names]
    if assumed := [video for video in videos if video.result.fps is None]:
        notes.append(f"no frame rate is recorded for {len(assumed)} videos; {assumed[0].fps:g} fps is assumed (--fps)")
    return notes
