"""Take a window through the profile's tiers, calibrate their margins, and turn those into scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from keenwatch.analysis.scoring.baselines import Baselines
from keenwatch.analysis.scoring.embeddings import Embeddings
from keenwatch.analysis.scoring.phrase_tier import PhraseTier
from keenwatch.analysis.scoring.question_tier import QuestionTier
from keenwatch.analysis.scoring.scored import Reading, Scored
from keenwatch.analysis.scoring.tier import Look, Tier, TierInputs
from keenwatch.analysis.spec import StreamSpec
from keenwatch.analysis.windows import Window
from keenwatch.config.tiers import Phrases
from keenwatch.core.methods.calibration import Learned
from keenwatch.core.methods.scene import is_blank
from keenwatch.core.methods.scoring import Scoring
from keenwatch.core.methods.see import SeeState
from keenwatch.core.priorities import Priority
from keenwatch.core.stream_state import StreamState
from keenwatch.core.telemetry.tracing import span
from keenwatch.stages.building import Stages


def build_tiers(inputs: TierInputs) -> list[Tier]:
    return [
        PhraseTier(name, settings, inputs) if isinstance(settings, Phrases) else QuestionTier(name, settings, inputs)
        for name, settings in inputs.spec.profile.tier_settings.items()
    ]


class Scorer:
    def __init__(
        self, spec: StreamSpec, stages: Stages, embeddings: Embeddings, state: StreamState, tags: Sequence[str] = ()
    ) -> None:
        """With `tags`, this is IntraTR's second scoring: they are a hint in every question."""
        self._spec = spec
        self._tiers = build_tiers(TierInputs(spec, stages, embeddings, tags))
        self._baselines = Baselines(spec, self._tiers, state.learned)
        self._scoring = Scoring(spec.profile.roles, spec.profile.see)
        self._scoring.see.resume(state.see)
        self.memory, self.marks = state.memory, state.marks
        self._fresh: Scored | None = None
        """The last window that the models really saw."""

    @property
    def see(self) -> SeeState:
        return self._scoring.see.state

    @property
    def learned(self) -> dict[str, Learned]:
        return dict(self._baselines.learned)

    async def score(self, window: Window, priority: Priority, *, in_incident: bool = False) -> Scored:
        """Nothing is learned in an incident."""
        baselines = self._baselines
        await baselines.start(window, priority)
        if standing := self._standing_answer(window):
            return replace(self._scored(Look(window, standing.scales, priority), standing.readings), reused=True)
        look = Look(window, baselines.scales(), priority, in_incident)
        readings = await self._read(look)
        if not in_incident and self._fresh and window.is_relit:
            await self._allow_for_light(self._fresh, readings, priority)
            look = replace(look, scales=baselines.scales())
        scored = self._fresh = self._scored(look, readings)
        if not in_incident and scored.score <= 0 and not is_blank(window.shown[-1].thumbnail):
            baselines.learn(_raw(readings))
        return scored

    async def score_again(self, first: Scored, priority: Priority) -> Scored:
        """Ask about an earlier window once more, with the calibration that it had then."""
        look = Look(first.window, first.scales, priority)
        again = {tier.name: await tier.read(look) for tier in self._tiers if tier.takes_hints}
        return self._scored(look, {**first.readings, **again})

    async def _read(self, look: Look) -> dict[str, Reading]:
        readings, in_doubt = {}, True
        for tier in self._tiers:
            reading = readings[tier.name] = await (tier.read(look) if in_doubt else tier.read_when_calm(look))
            in_doubt = in_doubt and tier.leaves_doubt(look, reading)
        return readings

    async def _allow_for_light(self, before: Scored, readings: Mapping[str, Reading], priority: Priority) -> None:
        """A tier that a gate kept from the window `before` the switch is asked about it now."""
        for tier in (tier for tier in self._tiers if tier.is_moved_by_light):
            then, now = before.readings[tier.name].raw, readings[tier.name].raw
            if tier.opinion(before.margins) is None and now.keys() - then.keys():
                then = (await tier.read(Look(before.window, before.scales, priority))).raw
            self._baselines.relight(then, now)

    def _scored(self, look: Look, readings: Mapping[str, Reading]) -> Scored:
        margins = {name: look.scales[name].apply(raw) for name, raw in _raw(readings).items()}
        weighed = [(opinion, tier.weight) for tier in self._tiers if (opinion := tier.opinion(margins)) is not None]
        with span("SEE"):
            own = self._scoring.step(fmean(*zip(*weighed, strict=True)), margins)
        scores = {"": own, **{name: margins[name] for name in self._spec.camera.rules}}
        return Scored(look.window, readings, look.scales, margins, scores)

    def _standing_answer(self, window: Window) -> Scored | None:
        """The last fresh answer, while the scene stays still. It expires, to catch a slow change."""
        fresh = self._fresh
        if fresh is None or window.end_s - fresh.window.end_s >= self._spec.profile.window.reuse_s:
            return None
        is_same = window.is_still_since(fresh.window) and not any(tier.is_due(window) for tier in self._tiers)
        return fresh if is_same else None


def _raw(readings: Mapping[str, Reading]) -> dict[str, float]:
    return {name: margin for reading in readings.values() for name, margin in reading.raw.items()}
