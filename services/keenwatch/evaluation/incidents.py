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
    delays_s: tuple[float, ...]  # one for each event that was found
    false_alarms: int
    duration_s: float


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
    delays = []
    for event in video.events:
        if raised := [alarm.raised_s for alarm in alarms if alarm.overlaps(event)]:
            delays.append(max(0.0, min(raised) - event[0]))
    false_alarms = sum(not any(map(alarm.overlaps, video.events)) for alarm in alarms)
    return Outcome(len(video.events), tuple(delays), false_alarms, video.duration_s)


def measure_incidents(outcomes: Iterable[Outcome]) -> dict[str, float | None]:
    outcomes = list(outcomes)
    events = sum(outcome.events for outcome in outcomes)
    delays = [delay for outcome in outcomes for delay in outcome.delays_s]
    false_alarms = sum(outcome.false_alarms for outcome in outcomes)
    hours = sum(outcome.duration_s for outcome in outcomes) / 3600
    return {
        "labelled": events,
        "found": len(delays),
        "recall": len(delays) / events if events else None,
        "false_alarms": false_alarms,
        "camera_hours": hours,
        "false_alarms_per_hour": false_alarms / hours,
        "median_delay_s": statistics.median(delays) if delays else None,
        "mean_delay_s": statistics.fmean(delays) if delays else None,
    }
