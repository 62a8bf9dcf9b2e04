"""What a review looks at: the most suspicious stretch of an incident, which URF-HVAA calls W."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from keenwatch.analysis.incidents.explanation import spread
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.core.incident import Stretch
from keenwatch.core.methods.intratr import suspicious_stretch
from keenwatch.core.methods.see import sigmoid
from keenwatch.stages.messages import Shot


@dataclass(frozen=True)
class Evidence:
    kept: Sequence[Scored]
    rule: str
    """Whose scores count. Empty for the profile's own."""

    @classmethod
    def among(cls, kept: Sequence[Scored], rule: str, stretch_s: float) -> Self:
        starts = [scored.window.start_s for scored in kept]
        stretch = suspicious_stretch(starts, cls(kept, rule).probabilities, kept[-1].window.end_s, stretch_s)
        inside = [s for s in kept if stretch.start < s.window.end_s and s.window.start_s < stretch.end]
        return cls(inside or kept[:1], rule)

    @property
    def start_s(self) -> float:
        return self.kept[0].window.start_s

    @property
    def end_s(self) -> float:
        return self.kept[-1].window.end_s

    @property
    def peak(self) -> Scored:
        return max(self.kept, key=lambda scored: scored.scores[self.rule])

    @property
    def stretch(self) -> Stretch:
        return Stretch(self.start_s, self.end_s, self.peak.window.end_s)

    @property
    def probabilities(self) -> list[float]:
        return [sigmoid(scored.scores[self.rule]) for scored in self.kept]

    @property
    def surrogate(self) -> float:
        """The mean probability."""
        return fmean(self.probabilities)

    @property
    def strength(self) -> tuple[float, float]:
        return self.surrogate, self.peak.scores[self.rule]

    def shots(self, count: int) -> list[Shot]:
        if boxed := [scored for scored in self.kept if self.rule in scored.boxes]:
            return [*map(self._with_objects, spread(boxed, count, Evidence(boxed, self.rule).peak))]
        return [
            Shot(s.window.end_s, s.window.shown[-1].picture, tuple(x.picture for x in s.window.interval[:-1]))
            for s in spread(self.kept, count, self.peak)
        ]

    def _with_objects(self, scored: Scored) -> Shot:
        boxes = scored.boxes[self.rule]
        sample = next(sample for sample in reversed(scored.window.interval) if sample.time_s == boxes[0].time_s)
        return Shot(sample.time_s, sample.picture, boxes=boxes)
