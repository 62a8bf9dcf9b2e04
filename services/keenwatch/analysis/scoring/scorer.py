"""Take a window through the profile's tiers, calibrate their margins, and turn those into scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from keenwatch.analysis.rules.judge import RuleJudge
from keenwatch.analysis.rules.marking import marks_about, stored_boxes
from keenwatch.analysis.scoring.action_tier import ActionTier
from keenwatch.analysis.scoring.baselines import Baselines
from keenwatch.analysis.scoring.glance_tier import GlanceTier
from keenwatch.analysis.scoring.kinds import kinds_of
from keenwatch.analysis.scoring.question_tier import QuestionTier
from keenwatch.analysis.scoring.scored import Reading, Scored
from keenwatch.analysis.scoring.tier import Doubt, Look, Tier, TierInputs
from keenwatch.analysis.spec import StreamSpec
from keenwatch.analysis.windows import Window
from keenwatch.config.calibrations import short_name
from keenwatch.config.tiers import Action, Glance, Questions
from keenwatch.core.marks import Arrays
from keenwatch.core.methods.calibration import Learned
from keenwatch.core.methods.marking import Moment, marked_score
from keenwatch.core.methods.scene import is_blank, outline
from keenwatch.core.methods.scoring import Scoring
from keenwatch.core.methods.see import SeeState
from keenwatch.core.priorities import Priority
from keenwatch.core.stream_state import StreamState
from keenwatch.core.telemetry.tracing import span
from keenwatch.stages.building import Stages


def build_tiers(inputs: TierInputs) -> list[Tier]:
    def build(name: str, settings: Glance | Action | Questions) -> Tier:
        match settings:
            case Glance():
                return GlanceTier(name, settings, inputs)
            case Action():
                return ActionTier(name, settings, inputs)
            case Questions():
                return QuestionTier(name, settings, inputs)

    return [build(name, settings) for name, settings in inputs.spec.profile.tier_settings.items()]


class Scorer:
    def __init__(self, spec: StreamSpec, stages: Stages, state: StreamState, tags: Sequence[str] = ()) -> None:
        """With `tags`, this is IntraTR's second scoring: they are a hint in every question."""
        self._spec = spec
        self._tiers = build_tiers(TierInputs(spec, stages, tags, state.memory))
        self._baselines = Baselines(spec, self._tiers, state.learned)
        self._scoring = Scoring(spec.profile.roles, spec.profile.see)
        self._scoring.see.resume(state.see)
        self.rules, self.marks = RuleJudge(spec, stages, state), state.marks
        self._fresh: Scored | None = None
        """The last window that the models really saw."""

    @property
    def see(self) -> SeeState:
        return self._scoring.see.state

    @property
    def learned(self) -> dict[str, Learned]:
        return self._baselines.learned | self.rules.learned

    @property
    def memory(self) -> Arrays:
        return {name: array for tier in self._tiers for name, array in tier.memory.items()}

    async def score(self, window: Window, priority: Priority, *, in_incident: bool = False) -> Scored:
        """Baselines learn nothing in an incident, and nothing is learned from a mark, so that it can be undone."""
        await self._baselines.start(Look(window, {}, priority))
        if standing := self._standing_answer(window):
            scored = replace(self._scored(Look(window, standing.scales, priority), standing.readings), reused=True)
        else:
            scored = self._fresh = await self._score_afresh(window, priority, in_incident=in_incident)
        if not is_blank(window.shown[-1].thumbnail):
            if not (in_incident or scored.reused) and scored.score <= 0:
                self._baselines.learn(_raw({name: r for name, r in scored.readings.items() if not r.is_repeated}))
            for tier in self._tiers:
                tier.learn(scored.readings[tier.name], window.end_s - window.start_s)
        return self._with_marks(await self.rules.judge(scored, window, priority))

    async def score_again(self, first: Scored, priority: Priority) -> Scored:
        """Ask about an earlier window once more, with the calibration that it had then."""
        look = Look(first.window, first.scales, priority).after(first.glanced)
        again = {tier.name: await tier.read(look) for tier in self._tiers if tier.takes_hints}
        return self._with_marks(self._scored(look, {**first.readings, **again}))

    async def _score_afresh(self, window: Window, priority: Priority, *, in_incident: bool) -> Scored:
        look, readings, in_doubt = Look(window, self._baselines.scales(), priority, in_incident), {}, True
        for tier in self._tiers:
            reading = readings[tier.name] = await (tier.read(look) if in_doubt else tier.read_when_calm(look))
            doubt = tier.doubt(look, reading) if in_doubt else Doubt.NONE
            so_far, in_doubt = self._weigh(_margins(look, readings), readings), doubt is not Doubt.NONE
            look = replace(look.after(reading), so_far=so_far, is_surprise=look.is_surprise or doubt is Doubt.SURPRISE)
        if not in_incident and self._fresh and window.is_relit:
            await self._allow_for_light(self._fresh, readings, priority)
            look = replace(look, scales=self._baselines.scales())
        return self._scored(look, readings)

    async def _allow_for_light(self, before: Scored, readings: Mapping[str, Reading], priority: Priority) -> None:
        """A tier that a gate kept from the window `before` the switch is asked about it now."""
        for tier in (tier for tier in self._tiers if tier.is_moved_by_light):
            then, now = before.readings[tier.name].raw, readings[tier.name].raw
            if tier.opinion(before.margins) is None and now.keys() - then.keys():
                then = (await tier.read(Look(before.window, before.scales, priority).after(before.glanced))).raw
            self._baselines.relight(then, now)

    def _scored(self, look: Look, readings: Mapping[str, Reading]) -> Scored:
        margins = _margins(look, readings)
        with span("SEE"):
            own = self._scoring.step(self._weigh(margins, readings), margins)
        asked = {name: self._spec.profile.rule_margin(name) for name in self._spec.camera.rules}
        scores = {"": own, **{name: margins[margin] for name, margin in asked.items() if margin in margins}}
        return Scored(look.window.without_detail(), readings, look.scales, margins, scores)

    def _weigh(self, margins: Mapping[str, float], readings: Mapping[str, Reading]) -> float:
        """What one tier has found to be usual for the scene misleads those after it as much, so they lose it too."""
        weighed, decisive, usual = [], [], 0.0
        for tier in (tier for tier in self._tiers if tier.name in readings):
            if (opinion := tier.opinion(margins)) is not None:
                weighed.append((opinion - usual, tier.weight))
                decisive += [opinion - tier.decisive] if opinion > tier.decisive else []
            usual += readings[tier.name].usual
        return max([fmean(*zip(*weighed, strict=True)), *decisive])

    def _with_marks(self, scored: Scored) -> Scored:
        profile, glanced = self._spec.profile, scored.glanced
        unlearned = {**scored.scores, "": scored.scores[""] + glanced.usual}
        strengths = {rule: score - self._spec.camera.sensitivity for rule, score in unlearned.items()}
        if profile.glance and glanced.sight:
            basis, embedding = short_name(profile.glance.model), glanced.sight.embedding
        else:
            basis, embedding = "outline", outline(scored.window.shown[-1].thumbnail)
        now = Moment(basis, embedding, kinds_of(scored, profile), strengths)
        marks = {rule: marks_about(self.marks, rule, scored.boxes.get(rule, ())) for rule in scored.scores}
        scores = {
            rule: marked_score(score, unlearned[rule], profile.incidents.sustain, now, marks[rule], rule)
            for rule, score in scored.scores.items()
        }
        kind, moment = now.kinds[0] if now.kinds else "", {**now.stored, **stored_boxes(scored.boxes)}
        return replace(scored, scores=scores, kind=kind, moment=moment, is_marked=scores != scored.scores)

    def _standing_answer(self, window: Window) -> Scored | None:
        """The last fresh answer, while the scene stays still. It expires, to catch a slow change."""
        fresh = self._fresh
        if fresh is None or window.end_s - fresh.window.end_s >= self._spec.profile.window.reuse_s:
            return None
        is_same = window.is_still_since(fresh.window) and not any(tier.is_due(window) for tier in self._tiers)
        return fresh if is_same else None


def _margins(look: Look, readings: Mapping[str, Reading]) -> dict[str, float]:
    return {name: look.scales[name].apply(raw) for name, raw in _raw(readings).items()}


def _raw(readings: Mapping[str, Reading]) -> dict[str, float]:
    return {name: margin for reading in readings.values() for name, margin in reading.raw.items()}
