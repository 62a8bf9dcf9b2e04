"""Whether a tier's answer is enough for a window, or the tiers after it must be asked as well."""

import hashlib

from keenwatch.analysis.scoring.tier import Doubt
from keenwatch.analysis.windows import Window
from keenwatch.config.tiers import Glance
from keenwatch.core.methods.calibration import Scale

# A scene that always stands just above the gate would cost a question on every window, so the gate follows it a little.
_MOST_FOLLOWED = 0.5
_ABOVE_USUAL = 0.3
_USUAL_WINDOWS = 8


class Gate:
    def __init__(self, settings: Glance, camera: str = "") -> None:
        """A `camera`'s name sets when its routine questions fall, so that those of a fleet do not fall together."""
        self._settings = settings
        self._phase = hashlib.sha256(camera.encode()).digest()[0] / 256 if camera else 0
        self._asked: Window | None = None
        self._due_s: float | None = None
        self._last_raw: float | None = None
        self._usual = settings.gate - 1

    def is_due(self, window: Window) -> bool:
        """For the routine questions, which have nothing new to find in the scene that they last saw."""
        if self._due_s is None:
            self._due_s = window.end_s + (1 - self._phase) * self._settings.ask_every_s
        return window.end_s >= self._due_s and not (self._asked and window.looks_like(self._asked))

    def doubt(self, window: Window, raw: float, scale: Scale, *, in_incident: bool) -> Doubt:
        settings, margin = self._settings, scale.apply(raw)
        rise, self._last_raw = 0 if self._last_raw is None else margin - scale.apply(self._last_raw), raw
        gate = min(max(self._usual + _ABOVE_USUAL, settings.gate), settings.gate + _MOST_FOLLOWED)
        self._usual += (min(margin, 0) - self._usual) / _USUAL_WINDOWS
        if self.is_due(window) or rise >= settings.rise:
            self._asked, self._due_s = window, window.end_s + settings.ask_every_s
            return Doubt.SURPRISE
        return Doubt.SOME if in_incident or margin > gate else Doubt.NONE
