"""What the language model makes of a rule's words: in a profile with no glance, and where the glance is in doubt."""

from collections.abc import Sequence

from keenwatch.analysis.rules.scene import View
from keenwatch.analysis.scoring.question_tier import BLANK, RULE_SPREAD
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.rules import Rule
from keenwatch.core.methods.calibration import Scale
from keenwatch.core.priorities import Priority
from keenwatch.stages.building import Stages
from keenwatch.stages.reasoner import raw_margins
from keenwatch.video.pictures import Picture, within


class Asker:
    def __init__(self, spec: StreamSpec, stages: Stages) -> None:
        self._profile, self._camera, self._stages = spec.profile, spec.camera, stages
        self._scales: dict[str, Scale] = {}

    async def margins(self, rules: Sequence[Rule], view: View, priority: Priority) -> list[float]:
        """All are asked in one pass. A rule holds where its words do, and fit better than its look-alike's."""
        statements = dict.fromkeys(words for rule in rules for words in (rule.text, rule.unless) if words)
        if new := [words for words in statements if words not in view.answers]:
            await self._calibrate([words for words in new if words not in self._scales], priority)
            raw = await self._ask(new, within(view.picture, self._profile.sampling.max_pixels), priority)
            view.answers |= {words: self._scales[words].apply(margin) for words, margin in raw.items()}
        return [view.answers[rule.text] - max(view.answers.get(rule.unless, 0), 0) for rule in rules]

    async def _calibrate(self, statements: Sequence[str], priority: Priority) -> None:
        policy = self._profile.calibration
        if policy.is_raw(self._profile.models.scoring):
            self._scales |= dict.fromkeys(statements, Scale())
        elif statements:
            for words, blank in (await self._ask(statements, BLANK, priority)).items():
                self._scales[words] = Scale(blank + policy.threshold * RULE_SPREAD, RULE_SPREAD)

    async def _ask(self, statements: Sequence[str], picture: Picture, priority: Priority) -> dict[str, float]:
        profile = self._profile
        preamble = profile.prompts.preamble(self._camera.context, self._camera.site_prior)
        questions = {words: profile.prompts.questions(profile.question_of(words), preamble) for words in statements}
        return await raw_margins(self._stages.reasoner, [picture], questions, priority)
