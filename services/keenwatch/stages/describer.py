"""The Describer: captions, tags, descriptions and a reviewer's second look."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from keenwatch.config.calibrations import baseline_key, known_baselines
from keenwatch.config.profile import Profile
from keenwatch.config.prompts import Proposition, sentences
from keenwatch.core.methods.tags import parse_tags
from keenwatch.core.methods.wording import subject_of
from keenwatch.core.priorities import Priority
from keenwatch.stages.messages import GenerateRequest, ShowRequest
from keenwatch.stages.model_access import ModelAccess
from keenwatch.stages.parcel import parcels
from keenwatch.stages.reasoner import raw_margins

_TAG_TOKENS = 96
_SUBJECT_TOKENS = 16
_VOCABULARY_FRAMES = 3


class Describer:
    def __init__(self, profile: Profile, model: ModelAccess) -> None:
        self._profile = profile
        self._prompts = profile.prompts
        self._model = model
        models = profile.models
        self._baselines = known_baselines(
            models.reviewer.model if models.reviewer else models.describer or models.scoring
        )

    async def caption(self, requests: Sequence[ShowRequest]) -> list[str]:
        answers = await self._generate(requests, lambda _: self._prompts.caption, self._profile.captions.max_tokens)
        return [*map(_whole_sentences, answers)]

    async def describe(self, requests: Sequence[ShowRequest]) -> list[str]:
        if await self._is_small():
            # It is told nothing of the alarm, since it would weave any tag into a story, whatever it saw.
            lead = self._prompts.subject_lead
            captions = await self._generate(requests, lambda _: self._prompts.subject, _SUBJECT_TOKENS, lead)
            return [subject_of(caption, lead) for caption in captions]

        def prompt(request: ShowRequest) -> str:
            finding = self._prompts.finding.format(tags=", ".join(request.tags)) if request.tags else ""
            boxed = self._prompts.boxed if any(shot.boxed for shot in request.shots) else ""
            return sentences(finding, boxed, self._prompts.describe)

        return [*map(_whole_sentences, await self._generate(requests, prompt, self._profile.review.describe_tokens))]

    async def tag(self, requests: Sequence[ShowRequest]) -> list[tuple[str, ...]]:
        if await self._is_small():
            return [await self._tags_from_vocabulary(request) for request in requests]

        def prompt(request: ShowRequest) -> str:
            return self._prompts.tags.format(site_prior=request.site_prior or self._prompts.default_site_prior)

        return [*map(parse_tags, await self._generate(requests, prompt, _TAG_TOKENS))]

    async def judge(self, requests: Sequence[ShowRequest]) -> list[float]:
        """A second look's raw margin. A small model's says more of the scene than of the event, so it gives 0."""
        return [0.0 if await self._is_small() else await self._judge(request) for request in requests]

    async def _judge(self, request: ShowRequest) -> float:
        prompts, pictures = self._prompts, [shot.picture for shot in request.shots]
        if request.rule:
            asked = prompts.questions(self._profile.question_of(request.rule), prompts.preamble(request.context))
        else:
            preamble = prompts.preamble(request.context, request.site_prior, request.tags)
            asked = prompts.questions(Proposition(question=prompts.second_look), preamble)
        return (await raw_margins(self._model.reasoner, pictures, {"": asked}, Priority.REVIEW))[""]

    async def _is_small(self) -> bool:
        return not (await self._model.info()).writes_well

    async def _generate(
        self, requests: Sequence[ShowRequest], prompt: Callable[[ShowRequest], str], max_tokens: int, lead: str = ""
    ) -> list[str]:
        prompts = []
        for request in requests:
            text = sentences(self._prompts.preamble(request.context), prompt(request))
            prompts.append(GenerateRequest(parcels(shot.picture for shot in request.shots), text, max_tokens, lead))
        return await self._model.reasoner.generate(prompts)

    async def _tags_from_vocabulary(self, request: ShowRequest) -> tuple[str, ...]:
        vocabulary = self._profile.vocabulary
        probes = vocabulary.probes(self._prompts)
        questions = {baseline_key([probe], 1): (probe,) for group in probes.values() for probe in group}
        shots = request.shots[:: -(-len(request.shots) // _VOCABULARY_FRAMES)]
        margins = [await raw_margins(self._model.reasoner, [s.picture], questions, Priority.REVIEW) for s in shots]

        def lift(key: str) -> float:
            ordinary = self._baselines[key].centre if key in self._baselines else 0.0
            return float(np.mean([frame[key] for frame in margins])) - ordinary

        strengths = {tag: np.mean([lift(baseline_key([probe], 1)) for probe in group]) for tag, group in probes.items()}
        ranked = sorted(strengths, key=strengths.__getitem__, reverse=True)
        needed = max(vocabulary.strength, vocabulary.runner_up * max(strengths.values(), default=0))
        return tuple(tag for tag in ranked if strengths[tag] >= needed) or tuple(ranked[:1] if request.alarmed else ())


def _whole_sentences(text: str) -> str:
    """Drop the sentence that the token limit cut off, unless it is the only one."""
    text = " ".join(text.split())
    whole = re.match(r".*[.!?][\"')]?(?=\s|$)", text)
    return whole[0] if whole else text and f"{text.rstrip(',;:')}…"
