"""Lay decisions out as SVG paths, in a box of 100 x 100."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple

from keenwatch_client.results import enum_word, has_score
from keenwatch_client.v1 import keenwatch_pb2 as pb

_STEPS = 500
_CLIP_SLACK_S = 0.5  # A clip ends on its last frame, which shows for a little longer.


class _Step(NamedTuple):
    left: float
    right: float
    value: float


@dataclass(frozen=True)
class Series:
    line: str
    calm: str
    alarming: str
    """Like `calm`, the filled area of the steps on its side of the threshold."""
    peak: float | None


class Chart:
    def __init__(self, decisions: Sequence[pb.Decision], focus: pb.Incident | None = None) -> None:
        """There is at least one decision, and they are in order. With a `focus`, peaks are of its time alone."""
        self._decisions = decisions
        self.start_s, self.end_s = decisions[0].start_s, decisions[-1].end_s
        self._focus = (self.place(focus.start_s), self.place(focus.end_s)) if focus else (0, 100)

    def place(self, time_s: float) -> float:
        share = (time_s - self.start_s) / ((self.end_s - self.start_s) or 1)
        return round(100 * min(1.0, max(0.0, share)), 2)

    @property
    def score(self) -> Series:
        steps = list(self._steps(lambda decision: decision.probability if has_score(decision) else None))
        return self._series(steps, lambda probability: 100 - 100 * probability, threshold=0.5)

    @cached_property
    def unscored(self) -> dict[str, str]:
        """The area of the windows that have no score, by their status."""
        areas: dict[str, str] = defaultdict(str)
        for _, group in groupby(self._decisions, lambda decision: decision.status):
            if not has_score((run := list(group))[0]):
                areas[enum_word(run[0], "status")] += self._area(run[0].start_s, run[-1].end_s)
        return areas

    def outside(self, clip: pb.Clip) -> str:
        """The area of the time that the clip does not show."""
        before = self._area(self.start_s, clip.start_s) if clip.start_s > self.start_s + _CLIP_SLACK_S else ""
        return before + (self._area(clip.end_s, self.end_s) if clip.end_s < self.end_s - _CLIP_SLACK_S else "")

    def _area(self, start_s: float, end_s: float) -> str:
        return f"M{self.place(start_s)},0H{self.place(end_s)}V100H{self.place(start_s)}Z"

    @cached_property
    def margins(self) -> dict[str, Series]:
        """By proposition, strongest first and all on one scale. A caption's rating is not a margin."""
        names = sorted({name for decision in self._decisions if not decision.caption for name in decision.margins})
        steps = {name: list(self._steps(partial(_margin, name))) for name in names}
        reach = max([1.0, *(abs(step.value) for each in steps.values() for step in each)])
        series = {name: self._series(steps[name], lambda margin: 50 - 50 * margin / reach, 0) for name in names}
        return dict(sorted(series.items(), key=lambda item: math.inf if item[1].peak is None else -item[1].peak))

    def _steps(self, value_of: Callable[[pb.Decision], float | None]) -> Iterator[_Step]:
        """A long video keeps the peak of each run of decisions, so that no spike is lost."""
        size = -(-len(self._decisions) // _STEPS)
        for first in range(0, len(self._decisions), size):
            run = self._decisions[first : first + size]
            if values := [value for value in map(value_of, run) if value is not None]:
                yield _Step(self.place(run[0].start_s), self.place(run[-1].end_s), max(values))

    def _series(self, steps: Sequence[_Step], height: Callable[[float], float], threshold: float) -> Series:
        line, calm, alarming, reached = [], list[str](), list[str](), None
        for left, right, value in steps:
            top = f"{height(value):.1f}"
            line.append(f"V{top}H{right}" if left == reached else f"M{left},{top}H{right}")
            (alarming if value > threshold else calm).append(f"M{left},{height(0):g}V{top}H{right}V{height(0):g}Z")
            reached = right
        in_focus = [step for step in steps if step.right > self._focus[0] and step.left < self._focus[1]]
        peak = max((step.value for step in in_focus), default=None)
        return Series("".join(line), "".join(calm), "".join(alarming), peak)


def _margin(name: str, decision: pb.Decision) -> float | None:
    return decision.margins.get(name)
