"""Give each of a stream's rules its score for a window."""

import asyncio
import math
from collections.abc import Mapping
from contextvars import Context
from dataclasses import replace

from keenwatch.analysis.rules.asking import Asker
from keenwatch.analysis.rules.finding import Finder
from keenwatch.analysis.rules.glancing import Glancer
from keenwatch.analysis.rules.objects import Count, ObjectRule
from keenwatch.analysis.rules.scene import Scene
from keenwatch.analysis.rules.words import Words
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.analysis.spec import StreamSpec
from keenwatch.analysis.windows import Window
from keenwatch.config.rules import Rule
from keenwatch.core.methods.calibration import Learned
from keenwatch.core.methods.dwell import Dwell
from keenwatch.core.modes import Mode
from keenwatch.core.priorities import Priority
from keenwatch.core.schedule import Schedule
from keenwatch.core.stream_state import RuleState, StreamState
from keenwatch.core.telemetry.tracing import span
from keenwatch.stages.building import Stages

SILENT = -10.0
"""The score of a rule that is out of its hours, or has not lasted long enough."""
_DATES_S = 1e9, 1e10  # From 2001 to 2286. Other times count from a stream's start.
_CAMERAS_PATIENCE_S = 1.0


class RuleJudge:
    def __init__(self, spec: StreamSpec, stages: Stages, state: StreamState) -> None:
        profile, self._spec, self._rules = spec.profile, spec, spec.camera.rules
        glance = profile.phrase_tiers.get("glance")
        self._glancer = Glancer(glance, profile.rules, [*self._rules.values()], stages.encoder) if glance else None
        self._words = Words(spec, self._glancer, Asker(spec, stages), state.learned)
        self._finder = Finder(spec, stages.localizer)
        self._left, self._judged_s = dict(state.rules), state.decided_s
        self._objects: dict[str, ObjectRule] = {}
        self._dwells = {name: left.dwell for name, left in state.rules.items()}
        self._preparing: asyncio.Task[None] | None = None

    @property
    def learned(self) -> dict[str, Learned]:
        return self._words.learned

    @property
    def state(self) -> dict[str, RuleState]:
        """By rule, for those that are not at rest."""
        stays = {name: left.stays for name, left in self._left.items()}
        stays |= {name: objects.stays for name, objects in self._objects.items()}
        states = {name: RuleState(self._dwells.get(name, Dwell()), stays.get(name, ())) for name in self._rules}
        return {name: state for name, state in states.items() if state != RuleState()}

    async def judge(self, scored: Scored, window: Window, priority: Priority) -> Scored:
        """`scored` has the margins of the rules that were asked with the profile's questions, and gets the rest."""
        if not self._rules:
            return scored
        profile, scene = self._spec.profile, Scene(window, priority, scored.glanced.sights)
        after_a_gap = -math.inf < self._judged_s < window.start_s - profile.incidents.longest_gap_s
        due = {name: rule for name, rule in self._rules.items() if self._is_due(rule, scene)}
        for name in self._rules if after_a_gap else self._rules.keys() - due.keys():
            self._forget(name)
        with span("rules"):
            counts = {
                name: Count(scored.margins[profile.rule_margin(name)] + rule.sensitivity)
                for name, rule in due.items()
                if profile.asks_with_questions(rule)
            }
            counts |= await self.count({name: rule for name, rule in due.items() if name not in counts}, scene)
        scores = dict.fromkeys(self._rules, SILENT) | {name: self._score(name, c, window) for name, c in counts.items()}
        self._judged_s, rule_margins = window.end_s, set(map(profile.rule_margin, self._rules))
        margins = {name: margin for name, margin in scored.margins.items() if name not in rule_margins}
        return replace(
            scored,
            margins=margins | {profile.rule_margin(name): count.margin for name, count in counts.items()},
            scores={**scored.scores, **scores},
            boxes={name: count.boxes for name, count in counts.items() if count.boxes},
            arrivals=frozenset(name for name, count in counts.items() if count.is_news),
        )

    async def count(self, rules: Mapping[str, Rule], scene: Scene) -> dict[str, Count]:
        """What the scene shows of each rule, whatever the hour."""
        if not rules or not await self._is_prepared(scene.priority):
            return {}
        in_words = {name: rule for name, rule in rules.items() if not rule.object}
        counts = {name: Count(margin) for name, margin in (await self._words.in_scene(in_words, scene)).items()}
        by_object = {name: rule for name, rule in rules.items() if rule.object}
        if by_object and (found := await self._finder.find(by_object.values(), scene)):
            for name, rule in by_object.items():
                if name not in self._objects:
                    stays = self._left.pop(name, RuleState()).stays
                    self._objects[name] = ObjectRule(self._spec, rule, self._glancer, self._words, stays)
                counts[name] = await self._objects[name].count(found[rule.object], scene)
        return counts

    def _score(self, name: str, count: Count, window: Window) -> float:
        rule, has_lasted = self._rules[name], count.has_lasted
        if rule.for_s and (rule.at_least > 1 or not rule.object):  # A single object has a dwell of its own.
            dwell = self._dwells.get(name, Dwell()).after(window.start_s, window.end_s, is_true=count.margin > 0)
            self._dwells[name], has_lasted = dwell, dwell.has_lasted(rule.for_s, window.end_s)
        if has_lasted or count.margin <= 0:  # What is being timed must not become usual meanwhile.
            self._words.learn(rule)
        return count.margin if has_lasted else SILENT

    def _is_due(self, rule: Rule, scene: Scene) -> bool:
        """A recording has no hours."""
        if not rule.during or scene.priority is Priority.RECORDING:
            return True
        newest = scene.window.shown[-1]
        time_s = newest.time_s if _DATES_S[0] < newest.time_s < _DATES_S[1] else newest.arrived_s
        return Schedule.parse(rule.during).includes(self._spec.camera.local_time(time_s))

    def _forget(self, name: str) -> None:
        for kept in (self._left, self._objects, self._dwells):
            kept.pop(name, None)

    async def _is_prepared(self, priority: Priority) -> bool:
        """New phrases take seconds to embed. A camera is scored without its rules meanwhile."""
        if not self._glancer:
            return True
        if self._preparing is None:
            # Outside this window's ticket, which would lapse.
            self._preparing = asyncio.create_task(self._glancer.prepare(priority), context=Context())
            await asyncio.wait([self._preparing], timeout=_CAMERAS_PATIENCE_S)
        if self._preparing.done() or self._spec.mode is not Mode.CAMERA:
            await asyncio.shield(self._preparing)
        return self._preparing.done()
