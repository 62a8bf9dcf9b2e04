"""What the glance's image-text model makes of a rule's words, and of the detector's finds."""

from collections.abc import Sequence
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from keenwatch.analysis.rules.scene import View
from keenwatch.config.rule_policy import Group, RulePolicy
from keenwatch.config.rules import Rule
from keenwatch.config.tiers import Phrases
from keenwatch.core.methods.boxes import WHOLE
from keenwatch.core.methods.contrast import Contrast, Fit, denied, logits
from keenwatch.core.methods.views import VIEW_SIDE
from keenwatch.core.priorities import Priority
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.messages import Match, MatchRequest, PhraseRequest
from keenwatch.video.pictures import cut_out

_TIER = "glance"


class Glancer:
    def __init__(self, glance: Phrases, policy: RulePolicy, rules: Sequence[Rule], encoder: Encoder) -> None:
        self._glance, self._policy, self._encoder = glance, policy, encoder
        self._words = [*dict.fromkeys(phrase for rule in rules for phrase in self._phrases(rule) if phrase)]
        detector = policy.detector
        looks = [*(look for group in detector.groups.values() for look in group.looks), *detector.scenery]
        self._looks = looks if any(rule.object for rule in rules) else []
        self._fits: WeakKeyDictionary[View, list[Fit]] = WeakKeyDictionary()

    async def prepare(self, priority: Priority) -> None:
        kinds = [phrase for kind in self._glance.kinds.values() for phrase in kind]
        lists = kinds, self._glance.ordinary_phrases, self._words, self._looks
        (rows,) = await self._encoder.embed_phrases([PhraseRequest(_TIER, tuple(chain(*lists)), priority)])
        alarming, ordinary, words, self._look_vectors = np.split(rows, np.cumsum([*map(len, lists[:-1])]))
        self._contrast = Contrast(alarming, ordinary)
        self._directions = self._contrast.directions(words)
        self._is_event = [*map(self._contrast.is_event, self._directions)]

    async def margin(self, rule: Rule, view: View, priority: Priority) -> float:
        """Above 0 where any pane of the view shows the rule's words."""
        if view not in self._fits:
            matches = await self._matches(view, priority)
            self._fits[view] = [self._contrast.fit(each.embedding, each.parts, self._directions) for each in matches]
        return max(self._margin(rule, fit) for fit in self._fits[view]) / self._policy.levels.spread

    async def lead(self, group: Group, crop: View, priority: Priority) -> float:
        """How much more the crop looks like one of the group than like anything else, in logits."""
        is_own = np.isin(self._looks, group.looks)
        if is_own.all() or not is_own.any():
            return 0
        (match,) = await self._matches(crop, priority)
        (fits,) = logits(match.embedding, self._look_vectors)
        return float(fits[is_own].max() - fits[~is_own].max())

    def _phrases(self, rule: Rule) -> tuple[str, str]:
        """What must be shown, and what must fit less well than that."""
        subject, affirmed = denied(rule.text, self._policy.negations) or (rule.text, "")
        return subject, rule.unless or affirmed

    def _margin(self, rule: Rule, fit: Fit) -> float:
        levels, (wanted, unwanted) = self._policy.levels, self._phrases(rule)
        index, is_denial = self._words.index(wanted), wanted != rule.text
        needed = levels.shown + (levels.zone if rule.zone and not rule.object else 0)
        # Where the words only say what an object lacks, the detector has already found their subject.
        margins = [] if rule.object and is_denial else [fit.shown[index] - needed]
        if self._is_event[index]:
            margins.append(fit.overall[index] - fit.ordinary - levels.lead)
        if unwanted:
            margins.append(fit.overall[index] - fit.overall[self._words.index(unwanted)] - levels.denial * is_denial)
        return float(min(margins))

    async def _matches(self, view: View, priority: Priority) -> tuple[Match, ...]:
        if not view.matches:
            request = MatchRequest(_TIER, (cut_out(view.picture, WHOLE, VIEW_SIDE),), priority)
            view.matches = tuple(await self._encoder.match([request]))
        return view.matches
