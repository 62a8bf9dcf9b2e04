"""Measures of alarms as an operator meets them: incidents found, false alarms, and delay."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, FiniteFloat, ValidationError

from keenwatch.core.errors import InputError
from keenwatch.core.tables import read_text
from keenwatch.evaluation.names import video_key
from keenwatch.evaluation.results import Results
from keenwatch.evaluation.videos import Video


class Alarm(BaseModel):
    """The part of an incidents.jsonl line that the measures need."""

    stream: str
    start_s: FiniteFloat
    end_s: FiniteFloat | None = None  # None while the incident is open
    opened_s: FiniteFloat | None = None
    verdict: str = "unreviewed"

    @property
    def raised_s(self) -> float:
        return self.start_s if self.opened_s is None else self.opened_s

    def overlaps(self, event: tuple[float, float]) -> bool:
        return self.start_s <= event[1] and event[0] < (math.inf if self.end_s is None else self.end_s)


@dataclass(frozen=True)
class Outcome:
    """How the alarms did on one video."""

    events: int
    found: int
    delays_s: tuple[float, ...]  # one for each event that was found, where its start is known
    false_alarms: int
    duration_s: float
    alarmed_s: float
    camera: str


def read_alarms(results: Results) -> Mapping[str, Sequence[Alarm]] | None:
    """The incidents that were not dismissed, by video_key; None when the results have no incidents.jsonl."""
    path = results.folder / "incidents.jsonl"
    if not path.exists():
        return None
    alarms: dict[str, list[Alarm]] = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            alarm = Alarm.model_validate_json(line)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(": ".join([f"{path}, line {number}", *map(str, first["loc"]), first["msg"]])) from error
        results.require([alarm.stream], path)
        if alarm.verdict != "dismissed":
            alarms[video_key(alarm.stream)].append(alarm)
    return alarms


def match_alarms(video: Video, alarms: Sequence[Alarm]) -> Outcome:
    alarmed_s = _time_in_alarm(alarms, video.duration_s)
    if video.is_untimed:
        return Outcome(1, int(bool(alarms)), (), 0, video.duration_s, alarmed_s, video.camera)
    delays = []
    for event in video.events:
        if raised := [alarm.raised_s for alarm in alarms if alarm.overlaps(event)]:
            delays.append(max(0.0, min(raised) - event[0]))
    false_alarms = sum(not any(map(alarm.overlaps, video.events)) for alarm in alarms)
    return Outcome(
        len(video.events), len(delays), tuple(delays), false_alarms, video.duration_s, alarmed_s, video.camera
    )


def _time_in_alarm(alarms: Iterable[Alarm], duration_s: float) -> float:
    """Alarms may overlap, since each rule raises its own."""
    total = counted_to = 0.0
    for alarm in sorted(alarms, key=lambda alarm: alarm.start_s):
        end_s = duration_s if alarm.end_s is None else min(alarm.end_s, duration_s)
        total += max(0.0, end_s - max(alarm.start_s, counted_to))
        counted_to = max(counted_to, end_s)
    return total


def measure_incidents(outcomes: Iterable[Outcome]) -> dict[str, float | None]:
    outcomes = list(outcomes)
    events = sum(outcome.events for outcome in outcomes)
    found = sum(outcome.found for outcome in outcomes)
    delays = [delay for outcome in outcomes for delay in outcome.delays_s]
    false_alarms = sum(outcome.false_alarms for outcome in outcomes)
    hours = sum(outcome.duration_s for outcome in outcomes) / 3600
    return {
        "labelled": events,
        "found": found,
        "recall": found / events if events else None,
        "false_alarms": false_alarms,
        "camera_hours": hours,
        "false_alarms_per_hour": false_alarms / hours,
        "median_delay_s": statistics.median(delays) if delays else None,
        "mean_delay_s": statistics.fmean(delays) if delays else None,
    }


def measure_calm(outcomes: Iterable[Outcome]) -> dict[str, float | None]:
    """How much of the normal footage alarms."""
    calm = [outcome for outcome in outcomes if not outcome.events]
    alarming = [outcome for outcome in calm if outcome.false_alarms]
    cameras, cameras_alarming = (len({outcome.camera for outcome in group}) for group in (calm, alarming))
    return {
        "videos": len(calm),
        "videos_alarming": len(alarming),
        "cameras": cameras,
        "cameras_alarming": cameras_alarming,
        "share_of_cameras": cameras_alarming / cameras if calm else None,
        "share_of_time": sum(o.alarmed_s for o in calm) / sum(o.duration_s for o in calm) if calm else None,
    }
