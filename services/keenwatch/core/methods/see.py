"""SEE, from PARSEE-VAD: turn one stream's margins into a causal score."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class SeeConstants:
    alpha: float = 0.75
    """How far the specialists and the change question can move q2."""
    rho: float = 0.5
    """The share of the last boost that may offset a suppression."""
    history: int = 2
    """H: how many earlier values a valley is judged against."""
    tau: float = 0.2
    """A valley is lifted to this share of the recent level."""
    eta: float = 0.5
    """A dip is a valley only while q2 keeps this share of its last value."""


@dataclass(frozen=True)
class SeeStep:
    evidence: float
    carried: float
    score: float


@dataclass(frozen=True)
class SeeState:
    carried: tuple[float, ...] = ()
    delta: float = 0.0
    q2: float = 0.0


class See:
    def __init__(self, constants: SeeConstants) -> None:
        self._constants = constants
        # The score is never kept, so that one repair cannot feed the next.
        self._carried: deque[float] = deque(maxlen=constants.history)
        self._delta = 0.0
        self._q2 = 0.0

    @property
    def state(self) -> SeeState:
        return SeeState(tuple(self._carried), self._delta, self._q2)

    def resume(self, state: SeeState) -> None:
        self._carried.extend(state.carried)
        self._delta, self._q2 = state.delta, state.q2

    def step(self, q2: float, q3: float | None, specialists: Iterable[float]) -> SeeStep:
        """`q3` is None when it was not asked, and `specialists` holds only the margins that were."""
        c = self._constants
        change = q3 or 0.0
        support = -math.tanh(max(-change, 0)) + sum(math.tanh(change) * math.tanh(p) for p in specialists)
        evidence = q2 * (1 + c.alpha * max(-1, min(support, 1))) if q2 > 0 else q2
        delta = evidence - q2
        carried = evidence + (min(c.rho * max(self._delta, 0), -delta) if delta < 0 else 0)
        score = carried
        sustained = len(self._carried) == c.history and all(value > 0 for value in self._carried)
        if sustained and q2 > 0 and self._q2 > 0 and q2 >= c.eta * self._q2:
            score = max(carried, c.tau * sum(self._carried) / c.history)
        self._carried.append(carried)
        self._delta, self._q2 = delta, q2
        return SeeStep(evidence, carried, score)


def sigmoid(score: float) -> float:
    return 0.5 * (1 + math.tanh(score / 2))


def logit(probability: float) -> float:
    clipped = min(max(probability, 1e-9), 1 - 1e-9)
    return math.log(clipped / (1 - clipped))
