"""Put raw margins on a scale where 0 is the alarm threshold, using ordinary footage only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_SMALLEST_SPREAD = 0.1


@dataclass(frozen=True)
class Scale:
    zero: float = 0.0
    unit: float = 1.0

    def apply(self, raw: float) -> float:
        return (raw - self.zero) / self.unit


@dataclass(frozen=True)
class Baseline:
    """A question's raw margin on ordinary footage."""

    centre: float
    spread: float


def fit_baseline(margins_by_video: Sequence[Sequence[float]]) -> Baseline:
    """Each video counts the same however long it is, since margins vary more between scenes than within one."""
    margins = np.concatenate(margins_by_video)
    weights = np.concatenate([np.full(len(video), 1 / len(video)) for video in margins_by_video])
    centre = np.average(margins, weights=weights)
    spread = np.sqrt(np.average((margins - centre) ** 2, weights=weights))
    return Baseline(round(float(centre), 4), round(max(float(spread), _SMALLEST_SPREAD), 4))


@dataclass(frozen=True)
class Adaptation:
    """How a baseline follows its own camera. Only decisions that raise no alarm move it."""

    prior_decisions: float = 3.0
    """The starting baseline counts as this many of the camera's own decisions."""
    memory_decisions: float = 300.0
    up: float = 1.0
    """The most that it may rise, in spreads. This is what keeps a slow fire from becoming normal."""
    down: float = 0.5
    light: float = 2.0
    """The most that a change of light may add, on top of `up`."""
    fade: float = 0.25
    """The share of that allowance that each decision takes back, of what the scene no longer needs."""


@dataclass(frozen=True)
class Learned:
    """A running baseline's state. It is stored under these names."""

    centre: float
    spread: float
    mean: float
    weight: float
    light: float = 0.0


class RunningBaseline:
    def __init__(self, start: Baseline, adaptation: Adaptation) -> None:
        self._start = start
        self._adaptation = adaptation
        self._mean = start.centre
        self._weight = adaptation.prior_decisions
        self._light = 0.0

    @property
    def learned(self) -> Learned:
        return Learned(self._start.centre, self._start.spread, self._mean, self._weight, self._light)

    def resume(self, learned: Learned) -> None:
        self._start = Baseline(learned.centre, learned.spread)
        self._mean, self._weight, self._light = learned.mean, learned.weight, learned.light

    def scale(self, threshold: float) -> Scale:
        """Measures spreads above `threshold`, which is itself in spreads above the camera's ordinary margin."""
        start = self._start
        return Scale(start.centre + self._light + (self._shift + threshold) * start.spread, start.spread)

    @property
    def _shift(self) -> float:
        start, limits = self._start, self._adaptation
        return min(max((self._mean - start.centre) / start.spread, -limits.down), limits.up)

    def learn(self, raw: float) -> None:
        needed = max(raw - self._start.centre - self._shift * self._start.spread, 0)
        self._light -= self._adaptation.fade * max(self._light - needed, 0)
        self._weight = min(self._weight + 1, self._adaptation.memory_decisions)
        self._mean += (raw - self._light - self._mean) / self._weight

    def relight(self, change: float) -> None:
        """A switch of light has moved the raw margin by `change`. The allowance goes once the margin is back."""
        self._light = min(max(self._light + change, 0), self._adaptation.light * self._start.spread)
