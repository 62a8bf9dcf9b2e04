"""Merge a stream's scores into incidents, with hysteresis, so that one event is one incident."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Hysteresis:
    """One score above 0 opens an incident."""

    sustain: float = -1.0
    """A score above this keeps it going."""
    hold_s: float = 4.0
    """It closes once scores have stayed lower for this long. Time that was not scored does not count."""


@dataclass(eq=False)
class Episode:
    start_s: float
    end_s: float
    opened_s: float
    peak: float
    """The highest score."""


class IncidentTracker:
    def __init__(self, hysteresis: Hysteresis) -> None:
        self._hysteresis = hysteresis
        self.open: Episode | None = None
        self._last_end_s = math.inf
        self._unseen_s = 0.0
        """Dropped windows and gaps since the open episode was last sustained."""

    def step(self, start_s: float, end_s: float, score: float) -> tuple[Episode | None, Episode | None]:
        """The episode that this decision opened, and the one that it closed."""
        self._unseen_s += max(0, start_s - self._last_end_s)
        self._last_end_s = end_s
        if self.open is None:
            self._unseen_s = 0
            if score > 0:
                self.open = Episode(start_s, end_s, end_s, score)
            return self.open, None
        if score > self._hysteresis.sustain:
            self._unseen_s = 0
            self.open.end_s = end_s
            self.open.peak = max(self.open.peak, score)
        elif end_s - self.open.end_s - self._unseen_s >= self._hysteresis.hold_s - 1e-6:
            return None, self.finish()
        return None, None

    def finish(self) -> Episode | None:
        closed, self.open = self.open, None
        return closed
