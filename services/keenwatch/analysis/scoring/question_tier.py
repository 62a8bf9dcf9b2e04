"""The tier that asks a language model the profile's propositions, and with no glance, the camera's rules."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from keenwatch.analysis.scoring.pacing import Pacer
from keenwatch.analysis.scoring.scored import Reading
from keenwatch.analysis.scoring.tier import Look, Tier, TierInputs
from keenwatch.config.calibrations import baseline_key
from keenwatch.config.tiers import Questions
from keenwatch.core.methods.boxes import WHOLE
from keenwatch.core.methods.calibration import Baseline, RunningBaseline
from keenwatch.core.questions import Question
from keenwatch.stages.messages import Ask, ScoreRequest
from keenwatch.stages.parcel import parcels
from keenwatch.stages.reasoner import raw_margins
from keenwatch.video.pictures import Picture, part_of

_UNKNOWN_SPREAD = 1.0
RULE_SPREAD = 0.6
_RULE_DOWN = 1.0  # A blank picture says less about a camera than ordinary footage does, so it gives way further.
BLANK = np.full((512, 512, 3), 128, np.uint8)


class QuestionTier(Tier):
    takes_hints = is_moved_by_light = True

    def __init__(self, name: str, settings: Questions, inputs: TierInputs) -> None:
        self._profile, self._camera = inputs.spec.profile, inputs.spec.camera
        self._stages = inputs.stages
        self._propositions = self._profile.propositions_for(self._camera)
        self._rules = [name for name in self._propositions if name not in self._profile.propositions]
        self._asked, self._hinted = self._worded(()), self._worded(inputs.tags)
        self.name, self.model, self.weight = name, self._profile.models.scoring, settings.weight
        self.decisive, self.adaptation = settings.decisive, self._profile.calibration.adaptation
        self.keys = {name: baseline_key(asked, self._profile.window.frames) for name, asked in self._asked.items()}
        glance = self._profile.glance
        self._pacer = Pacer(settings.pacing, glance.gate) if settings.pacing and glance and not self._rules else None

    async def read(self, look: Look) -> Reading:
        if self._pacer and (reading := self._pacer.instead(look)):
            return reading
        reading = await self._read(look)
        if self._pacer:
            self._pacer.asked(look, reading)
        return reading

    async def _read(self, look: Look) -> Reading:
        """A model that is shown one frame gets the frame and the pane that the glance chose. Rules get the whole."""
        focus, (*earlier, newest) = look.focus, look.window.shown
        if earlier or not focus or (focus.pane, focus.sample.frame) == (WHOLE, newest.frame):
            return await self._ask(look, self._propositions)
        own = await self._margins(look, [part_of(focus.sample.picture, focus.pane)], self._profile.propositions)
        rules = await self.read_when_calm(look)
        return replace(rules, raw={**own, **rules.raw})

    async def read_when_calm(self, look: Look) -> Reading:
        return await self._ask(look, self._rules) if self._rules else Reading()

    def opinion(self, margins: Mapping[str, float]) -> float | None:
        return self._profile.roles.opinion(margins)

    async def measure(self, look: Look) -> Reading:
        return Reading(await raw_margins(self._stages.reasoner, _shown(look), self._asked, look.priority))

    async def first_baselines(self, first: Look, known: Mapping[str, Baseline]) -> dict[str, RunningBaseline]:
        reasoner, frames, adaptation = self._stages.reasoner, len(first.window.shown), self.adaptation
        priority = first.priority
        unknown = {name: asked for name, asked in self._asked.items() if self.keys[name] not in known}
        started = {}

        # A rule may be true from the first frame, so it is measured against a blank picture.
        if rules := {name: unknown.pop(name) for name in self._rules if name in unknown}:
            for name, margin in (await raw_margins(reasoner, [BLANK] * frames, rules, priority)).items():
                started[name] = RunningBaseline(Baseline(margin, RULE_SPREAD), replace(adaptation, down=_RULE_DOWN))

        # With nothing known, the first window is taken as ordinary. Where only the camera's own words are new, the
        # known baseline moves by as much as they move the first window's margin.
        plain = {name: self._profile.prompts.questions(self._propositions[name]) for name in unknown}
        nearest = {name: known[key] for name in unknown if (key := baseline_key(plain[name], frames)) in known}
        without_words = await raw_margins(reasoner, _shown(first), {name: plain[name] for name in nearest}, priority)
        for name, margin in (await raw_margins(reasoner, _shown(first), unknown, priority)).items():
            start = Baseline(margin, _UNKNOWN_SPREAD)
            if name in nearest:
                start = replace(nearest[name], centre=nearest[name].centre + margin - without_words[name])
            started[name] = RunningBaseline(start, adaptation)
        return started

    def _worded(self, tags: Sequence[str]) -> dict[str, tuple[Question, ...]]:
        prompts = self._profile.prompts
        preamble = prompts.preamble(self._camera.context, self._camera.site_prior, tags)
        return {name: prompts.questions(proposition, preamble) for name, proposition in self._propositions.items()}

    async def _ask(self, look: Look, names: Collection[str]) -> Reading:
        return Reading(await self._margins(look, _shown(look), names))

    async def _margins(self, look: Look, pictures: Sequence[Picture], names: Collection[str]) -> dict[str, float]:
        asks = tuple(Ask(name, self._hinted[name], self._propositions[name].when, look.scales[name]) for name in names)
        (raw,) = await self._stages.reasoner.score([ScoreRequest(parcels(pictures), asks, look.priority)])
        return raw


def _shown(look: Look) -> list[Picture]:
    return [sample.picture for sample in look.window.shown]
