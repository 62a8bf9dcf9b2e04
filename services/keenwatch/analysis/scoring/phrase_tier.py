"""A tier that compares a window's pictures with alarming and ordinary phrases. The glance is one."""

from collections.abc import Mapping

from keenwatch.analysis.scoring.gate import Gate
from keenwatch.analysis.scoring.scored import Reading
from keenwatch.analysis.scoring.tier import Look, Tier, TierInputs
from keenwatch.analysis.windows import Window
from keenwatch.config.calibrations import phrases_key
from keenwatch.config.tiers import Phrases
from keenwatch.core.methods.calibration import Baseline, RunningBaseline
from keenwatch.core.priorities import Priority
from keenwatch.stages.messages import MatchRequest

_UNKNOWN_SPREAD = 2.3  # About that of the shipped phrases.


class PhraseTier(Tier):
    """It gets no allowance for light: light moves it little, and a fire's own light would hide the fire."""

    def __init__(self, name: str, settings: Phrases, inputs: TierInputs) -> None:
        self.name, self.model, self.weight = name, settings.model, settings.weight
        self.keys = {name: phrases_key(settings)}
        self._settings, self._encoder, spec = settings, inputs.stages.encoder, inputs.spec
        self._adaptation = spec.profile.calibration.adaptation
        self._gate = Gate(settings, spec.name if spec.mode.is_live() else "")  # A file's name must not move its scores.

    async def read(self, look: Look) -> Reading:
        pictures = look.window.spread(self._settings.frames)
        (match,) = await self._encoder.match([MatchRequest(self.name, pictures, look.priority)])
        return Reading({self.name: match.margin}, match.embedding)

    def opinion(self, margins: Mapping[str, float]) -> float | None:
        return margins.get(self.name)

    def leaves_doubt(self, look: Look, reading: Reading) -> bool:
        raw, scale = reading.raw[self.name], look.scales[self.name]
        return self._gate.opens(look.window, raw, scale, in_incident=look.in_incident)

    def is_due(self, window: Window) -> bool:
        return self._gate.is_due(window)

    async def measure(self, window: Window, priority: Priority) -> dict[str, float]:
        return dict((await self.read(Look(window, {}, priority))).raw)

    async def first_baselines(
        self, first: Window, known: Mapping[str, Baseline], priority: Priority
    ) -> dict[str, RunningBaseline]:
        margin = (await self.measure(first, priority))[self.name]
        return {self.name: RunningBaseline(Baseline(margin, _UNKNOWN_SPREAD), self._adaptation)}
