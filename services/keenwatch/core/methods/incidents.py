"""Merge a stream's scores into incidents, with hysteresis, so that one event is one incident."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

_TOLERANCE_S = 1e-6
_NOISE = 0.5  # How far a steady scene's score may pass its recent highest.


@dataclass(frozen=True)
class Hysteresis:
    """One score above 0 opens an incident. Time that was not scored never counts as calm."""

    sustain: float = -1.0
    """A score above this keeps it going."""
    hold_s: float = 4.0
    """It closes once scores have stayed lower for this long."""
    linger_s: float = 10.0
    """It also closes once no score has passed 0 for this long, or for `hold_s` if that is longer."""
    rise: float = 3.0
    settle_s: float = 10.0
    """Inside an incident, a score that is `rise` above all of a recent stretch of this length is a new event."""
    longest_gap_s: float = 60.0
    """It closes when no picture comes for longer than this."""


@dataclass(eq=False)
class Episode:
    start_s: float
    end_s: float
    opened_s: float
    peak: float
    """The highest score."""


@dataclass(frozen=True)
class TrackerState:
    recent: tuple[tuple[float, float], ...] = ()
    """The length and the score of the latest decisions since the episode opened, newest first."""
    floor: float = 0.0
    """The score that opens an episode. It is above 0 for as long as what caused a false alarm goes on."""


class IncidentTracker:
    def __init__(self, hysteresis: Hysteresis, state: TrackerState | None = None) -> None:
        self._rules = hysteresis
        self._linger_s = max(hysteresis.linger_s, hysteresis.hold_s)
        self.state = state or TrackerState()
        self.open: Episode | None = None

    def step(self, start_s: float, end_s: float, score: float) -> tuple[Episode | None, Episode | None]:
        """The episode that this decision opened, and the one that it closed. A new event does both."""
        rules, latest = self._rules, (end_s - start_s, score)
        if self._is_new_event(end_s, score):
            closed, self.open = self.open, Episode(start_s, end_s, end_s, score)
            self.state = TrackerState((latest,))
            return self.open, closed
        recent = _newest((latest, *self.state.recent), max(2 * rules.settle_s, self._linger_s))
        if self.open is None:
            floor = min(self.state.floor, max(score for _, score in recent) + _NOISE)
            is_over = floor <= 0 or _stayed_under(recent, 0, rules.hold_s)
            self.state = TrackerState() if is_over else TrackerState(recent, floor)
            return None, None
        self.state = TrackerState(recent)
        if score > rules.sustain:
            self.open.end_s, self.open.peak = end_s, max(self.open.peak, score)
        if _stayed_under(recent, rules.sustain, rules.hold_s) or _stayed_under(recent, 0, self._linger_s):
            return None, self.finish()
        return None, None

    def gap(self, seconds: float) -> Episode | None:
        """The episode that a time without pictures has closed."""
        return self.finish() if seconds > self._rules.longest_gap_s else None

    def end_as_false(self) -> Episode | None:
        """What caused it opens no other episode, until it has stopped or grown."""
        closed, self.open = self.open, None
        self.state = replace(self.state, floor=max([0, *(score for _, score in self.state.recent)]) + _NOISE)
        return closed

    def finish(self) -> Episode | None:
        closed, self.open, self.state = self.open, None, TrackerState()
        return closed

    def _is_new_event(self, end_s: float, score: float) -> bool:
        recent, rules = self.state.recent, self._rules
        if self.open is None and score > self.state.floor:
            return True
        calm = score - rules.rise
        if self.open and end_s - self.open.opened_s > rules.settle_s and recent and max(s for _, s in recent) <= calm:
            return True  # However little of that time was scored.
        return score > 0 and any(_stayed_under(recent[skip:], calm, rules.settle_s) for skip in range(len(recent)))


def _newest(recent: Iterable[tuple[float, float]], seconds: float) -> tuple[tuple[float, float], ...]:
    kept = []
    for length_s, score in recent:
        if seconds > _TOLERANCE_S:
            kept.append((length_s, score))
        seconds -= length_s
    return tuple(kept)


def _stayed_under(recent: Sequence[tuple[float, float]], level: float, seconds: float) -> bool:
    """Whether the newest scores have been no higher than `level` for that long."""
    for length_s, score in recent:
        if score > level:
            return False
        if (seconds := seconds - length_s) <= _TOLERANCE_S:
            return True
    return False
