"""Ask the questions, which cost several glances, only where a new answer could change the outcome."""

import math
from dataclasses import replace

from keenwatch.analysis.scoring.scored import Reading
from keenwatch.analysis.scoring.tier import Look
from keenwatch.config.tiers import Pacing
from keenwatch.video.sampler import TOLERANCE_S

# In spreads. Before an incident, a small rise may be the event itself. Inside one, only a new event or its end is news.
_RISE, _CHANGE_IN_AN_INCIDENT = 0.15, 1.0


class Pacer:
    def __init__(self, settings: Pacing, gate: float) -> None:
        self._settings, self._floor = settings, gate + settings.above_gate
        self._last = Reading()
        self._asked_s, self._so_far, self._rest_s = -math.inf, 0.0, 0.0

    def instead(self, look: Look) -> Reading | None:
        """The last answer where it still stands, an empty one where none is needed, and None if they must be asked."""
        if look.so_far is None or look.is_surprise or look.window.is_relit:
            return None
        if not look.in_incident and look.so_far < self._floor:
            return Reading()
        is_resting = look.window.end_s - self._asked_s < self._rest_s - TOLERANCE_S
        return replace(self._last, is_repeated=True) if is_resting and self._is_steady(look) else None

    def asked(self, look: Look, reading: Reading) -> None:
        """Each answer in a steady scene stands for twice as long as the one before."""
        window = look.window
        length_s, since_s = window.end_s - window.start_s, window.end_s - self._asked_s
        goes_on = since_s <= self._rest_s + length_s and self._is_steady(look)
        # The first doubtful window may be an event's beginning, so the next is asked about too.
        self._rest_s = min(2 * self._rest_s if goes_on else length_s, self._settings.longest_s)
        self._last, self._asked_s, self._so_far = reading, window.end_s, look.so_far or 0

    def _is_steady(self, look: Look) -> bool:
        rise = (look.so_far or 0) - self._so_far
        return abs(rise) < _CHANGE_IN_AN_INCIDENT and (look.in_incident or rise < _RISE)
