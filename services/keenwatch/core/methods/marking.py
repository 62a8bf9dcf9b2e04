"""How a person's marks change later scores. Nothing is fitted: a window is compared with the marked moments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from keenwatch.core.marks import Arrays, Mark
from keenwatch.core.methods.memory import SAME_SCENE, Vector

_NOISE = 0.5  # One scene's scores vary by about this much, so a score within it is no more alarming than another.
_LIFT = 0.25


@dataclass(frozen=True)
class Moment:
    basis: str
    """Stands for the model that made the embedding."""
    embedding: Vector
    kinds: Sequence[str]
    """Those that it resembles, the likeliest first."""
    strengths: Mapping[str, float]
    """Its score in each channel, without the parts that change between then and later: sensitivity and memory."""

    @property
    def stored(self) -> Arrays:
        return {
            "basis": np.array(self.basis),
            "embedding": self.embedding,
            "kinds": np.array(self.kinds, str),
            "channels": np.array([*self.strengths], str),
            "strengths": np.array([*self.strengths.values()]),
        }

    def like_strengths(self, marks: Iterable[Mark], rule: str) -> list[float]:
        """How alarming each marked moment was that shows this scene and resembles the same kind of event."""
        return [
            float(strength)
            for mark in marks
            if mark.rule == rule
            for then in mark.moments
            if str(then.get("basis")) == self.basis and then["embedding"] @ self.embedding >= SAME_SCENE
            if rule or not (self.kinds and len(then["kinds"])) or self.kinds[0] in then["kinds"]
            for strength in then["strengths"][then["channels"] == rule]
        ]


def marked_score(score: float, unlearned: float, quiet: float, now: Moment, marks: Sequence[Mark], rule: str) -> float:
    """`unlearned` is the score without the camera's memory, and `quiet` is one that keeps no incident open."""
    strength = now.strengths[rule]
    if any(strength >= real - _NOISE for real in now.like_strengths((m for m in marks if m.is_real), rule)):
        return unlearned + _LIFT
    if any(strength <= false + _NOISE for false in now.like_strengths((m for m in marks if not m.is_real), rule)):
        return min(score, quiet)
    return score
