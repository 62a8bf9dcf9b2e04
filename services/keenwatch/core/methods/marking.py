"""How a person's marks change later scores. Nothing is fitted: a window is compared with the marked moments."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from keenwatch.core.marks import Arrays, Mark
from keenwatch.core.methods.memory import SAME_SCENE, Vector

_NOISE = 0.5  # One scene's scores vary by about this much, so a score within it is no more alarming than another.
_NOISE_OF_A_CHANGED_SIGHT = 0.2
_SAME_SIGHT = 0.95  # A cosine. Under it the scene is the same, but something new is in it.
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

    def compare(self, marks: Iterable[Mark], rule: str) -> Iterator["_Likeness"]:
        """With each marked moment that shows this scene."""
        for mark in (mark for mark in marks if mark.rule == rule):
            for then in (then for then in mark.moments if str(then.get("basis")) == self.basis):
                if (cosine := then["embedding"] @ self.embedding) >= SAME_SCENE:
                    same_kind = bool(rule) or not (self.kinds and len(then["kinds"])) or self.kinds[0] in then["kinds"]
                    for strength in then["strengths"][then["channels"] == rule]:
                        above = self.strengths[rule] - float(strength)
                        yield _Likeness(mark.is_real, same_kind, bool(rule or cosine >= _SAME_SIGHT), above)


@dataclass(frozen=True)
class _Likeness:
    is_real: bool
    same_kind: bool
    same_sight: bool
    above: float
    """How much more alarming the window is than the marked moment."""

    def quiets(self, strength: float) -> bool:
        if self.same_kind:
            return self.above <= (_NOISE if self.same_sight else _NOISE_OF_A_CHANGED_SIGHT)
        # The kind of a window that only a raised sensitivity makes an alarm is little more than chance.
        return self.same_sight and self.above <= 0 and strength <= 0


def marked_score(score: float, unlearned: float, quiet: float, now: Moment, marks: Sequence[Mark], rule: str) -> float:
    """`unlearned` is the score without the camera's memory, and `quiet` is one that keeps no incident open."""
    alike = [*now.compare(marks, rule)]
    if any(each.is_real and each.same_kind and each.above >= -_NOISE for each in alike):
        return unlearned + _LIFT
    if any(not each.is_real and each.quiets(now.strengths[rule]) for each in alike):
        return min(score, quiet)
    return score
