"""Rules in words: the glance judges them, against the camera's own history, and the language model settles doubt."""

import hashlib
from collections.abc import Mapping
from functools import partial

from keenwatch.analysis.rules.asking import Asker
from keenwatch.analysis.rules.glancing import Glancer
from keenwatch.analysis.rules.scene import Scene, View
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.rules import Rule
from keenwatch.core.methods.calibration import Adaptation, Baseline, Learned, RunningBaseline
from keenwatch.core.methods.zones import Polygon, bounds, grey_outside
from keenwatch.core.priorities import Priority
from keenwatch.video.pictures import Picture, part_of, within
from keenwatch.video.sampler import Sample

_HEADROOM = 1.0
_USUAL = Baseline(-_HEADROOM, 1.0)
# What a scene always half resembles moves its alarm level up, by at most 1. What is plainly there still alarms.
_HISTORY = Adaptation(prior_decisions=60, memory_decisions=900, up=1, down=0)


class Words:
    def __init__(self, spec: StreamSpec, glancer: Glancer | None, asker: Asker, learned: Mapping[str, Learned]) -> None:
        self._spec, self._glancer, self._asker = spec, glancer, asker
        self._stored = learned
        self._histories: dict[Rule, tuple[str, RunningBaseline]] = {}
        self._zones: dict[str, tuple[Sample, View]] = {}
        self._whole: tuple[object, View] | None = None
        self._unlearned: dict[Rule, float] = {}

    @property
    def learned(self) -> dict[str, Learned]:
        return {key: history.learned for key, history in self._histories.values()}

    async def in_scene(self, rules: Mapping[str, Rule], scene: Scene) -> dict[str, float]:
        margins: dict[str, float] = {}
        for zone in dict.fromkeys(rule.zone for rule in rules.values()):
            there = {name: rule for name, rule in rules.items() if rule.zone == zone}
            view = self._zone(zone, scene) if zone else self._whole_picture(scene)
            margins |= await self.in_view(there, view, scene.priority)
        return margins

    async def in_view(self, rules: Mapping[str, Rule], view: View, priority: Priority) -> dict[str, float]:
        """By name, with each rule's sensitivity."""
        glanced = {name: await self._glanced(rule, view, priority) for name, rule in rules.items()}
        doubt = self._spec.profile.rules.doubt
        margins = {name: margin for name, margin in glanced.items() if margin is not None and abs(margin) >= doubt}
        if doubtful := {name: rule for name, rule in rules.items() if name not in margins}:
            answers = await self._asker.margins([*doubtful.values()], view, priority)
            for (name, rule), answer in zip(doubtful.items(), answers, strict=True):
                margins[name] = answer + self._spec.camera.sensitivity_of(rule)
        return margins

    def learn(self, rule: Rule) -> None:
        """From the latest window. One that plainly shows the words says nothing of what only resembles them."""
        if (margin := self._unlearned.pop(rule, _HEADROOM)) < _HEADROOM:
            self._history(rule).learn(margin)

    async def _glanced(self, rule: Rule, view: View, priority: Priority) -> float | None:
        if not self._glancer:
            return None
        margin = await self._glancer.margin(rule, view, priority)
        if not rule.object:
            self._unlearned[rule], margin = margin, self._history(rule).scale(_HEADROOM).apply(margin)
        return margin + self._spec.camera.sensitivity_of(rule)

    def _history(self, rule: Rule) -> RunningBaseline:
        if rule not in self._histories:
            profile = self._spec.profile
            basis = profile.glance, profile.rules.levels, rule.text, rule.unless, self._spec.camera.zones.get(rule.zone)
            key = "rule-" + hashlib.sha256(repr(basis).encode()).hexdigest()[:16]
            history = RunningBaseline(_USUAL, _HISTORY)
            if key in self._stored:
                history.resume(self._stored[key])
            self._histories[rule] = key, history
        return self._histories[rule][1]

    def _whole_picture(self, scene: Scene) -> View:
        """It has the embeddings that the glance has made already, and stands for as long as they do."""
        if not (scene.sights and self._whole and self._whole[0] is scene.sights):
            window = scene.window.without_detail()
            view = View(lambda: Scene(window, Priority.REVIEW).sample.picture, tuple(s.match for s in scene.sights))
            self._whole = scene.sights, view
        return self._whole[1]

    def _zone(self, name: str, scene: Scene) -> View:
        polygon, last = self._spec.camera.zones[name], self._zones.get(name)
        is_recent = last and scene.now_s - last[0].time_s < self._spec.profile.window.reuse_s
        if not (last and is_recent) or scene.differs_from(last[0], bounds(polygon)):
            cut = partial(_cut, polygon, scene.sharpest, self._spec.profile.sampling.max_pixels)
            self._zones[name] = scene.sample, View(cut)
        return self._zones[name][1]


def _cut(polygon: Polygon, picture: Picture, max_pixels: int) -> Picture:
    return grey_outside(polygon, within(part_of(picture, bounds(polygon)), max_pixels))
