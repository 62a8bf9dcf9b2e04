"""What the tiers that compare pictures with phrases have in common."""

from collections.abc import Mapping
from dataclasses import replace

from keenwatch.analysis.scoring.tier import Look, Tier, TierInputs
from keenwatch.config.calibrations import phrases_key
from keenwatch.config.tiers import OTHER, Phrases
from keenwatch.core.methods.calibration import Baseline, RunningBaseline

_UNKNOWN_SPREAD = 2.3  # A little wider than that of the shipped phrases.


class PhraseTier(Tier):
    """It gets no allowance for light: light moves it little, and a fire's own light would hide the fire."""

    def __init__(self, name: str, settings: Phrases, inputs: TierInputs) -> None:
        self.name, self.model, self.weight, self.caution = name, settings.model, settings.weight, settings.caution
        self.keys = {name: phrases_key(settings)}
        self._encoder, self._kinds = inputs.stages.encoder, [*settings.kinds]
        self.adaptation = self._first_adaptation = inputs.spec.profile.calibration.adaptation
        if OTHER not in settings.kinds:  # The camera's memory follows it instead, and can leave fire out.
            self.adaptation = replace(self.adaptation, up=0, down=0)

    def opinion(self, margins: Mapping[str, float]) -> float | None:
        return margins.get(self.name)

    async def first_baselines(self, first: Look, known: Mapping[str, Baseline]) -> dict[str, RunningBaseline]:
        margin = (await self.measure(first)).raw[self.name]
        return {self.name: RunningBaseline(Baseline(margin, _UNKNOWN_SPREAD), self._first_adaptation)}
