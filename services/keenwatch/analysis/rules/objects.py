"""One object rule: which of the detector's finds count for it, and for how long they have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from keenwatch.analysis.rules.glancing import Glancer
from keenwatch.analysis.rules.scene import Scene
from keenwatch.analysis.rules.tracks import CloseLook, Track, Tracks
from keenwatch.analysis.rules.words import Words
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.rules import Rule
from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.dwell import Dwell
from keenwatch.core.methods.see import logit
from keenwatch.core.methods.zones import is_same_place, stands_in

_NOTHING = -3.0
_MOST_FROM_DETECTOR = 2.0  # However sure it is, the glance can overrule it.
_MOST_FROM_GLANCE = 1.5
_LEAD_SHARE = 0.5
_BENEFIT = 1.5  # Of the doubt, for an object that counted where it stands. A parked car's confidence wavers.
_ENOUGH_CHECKED = 2  # In a crowd, these speak for the rest.
_LOOK_AGAIN_S = 10.0
_ESTABLISHED_S = 10.0
_SETTLED_S = 30.0


@dataclass(frozen=True)
class Count:
    margin: float
    """Of the object that makes up the number."""
    boxes: tuple[Box, ...] = ()
    """Of the objects that count."""
    has_lasted: bool = True
    is_news: bool = False
    """Another has come to a scene that had settled."""


class ObjectRule:
    def __init__(
        self, spec: StreamSpec, rule: Rule, glancer: Glancer | None, words: Words, left: Sequence[tuple[Box, Dwell]]
    ) -> None:
        self._rule, self._glancer, self._words = rule, glancer, words
        self._settings, self._sustain = spec.profile.rules.detector, spec.profile.incidents.sustain
        self._group, self._zone = self._settings.group_of(rule.object), spec.camera.zones.get(rule.zone)
        self._sensitivity = spec.camera.sensitivity_of(rule)
        self._stay_s = rule.for_s if rule.at_least == 1 else 0  # A crowd lasts while its members come and go.
        self._tracks = Tracks(self._group.reach, left)
        self._steady = 0, math.inf
        """How many count, and since when."""

    @property
    def stays(self) -> tuple[tuple[Box, Dwell], ...]:
        return tuple((track.box, track.dwell) for track in self._tracks.all if track.dwell.since_s is not None)

    async def count(self, found: Sequence[Box], scene: Scene) -> Count:
        rule, now_s = self._rule, scene.now_s
        counted_at = {track: track.box for track in self._tracks.all if track.dwell.since_s is not None}
        tracks = self._tracks.update(found)
        inside = [t for t in tracks if t.is_seen and (not self._zone or stands_in(self._zone, t.box))]
        detected = {track: self._from_detector(track, counted_at.get(track)) for track in inside}
        margins = await self._checked(detected, scene)
        for track in (track for track in tracks if track.is_seen):
            track.dwell = track.dwell.after(scene.window.start_s, now_s, is_true=margins.get(track, 0) > 0)

        lasting = {track: margin for track, margin in margins.items() if track.dwell.has_lasted(self._stay_s, now_s)}
        hidden = [t for t in tracks if not t.is_seen and t.dwell.has_lasted(max(_ESTABLISHED_S, self._stay_s), now_s)]
        # One that is hidden for a moment keeps its incident open, but opens none.
        ranked = sorted([*lasting.values(), *[self._sustain / 2] * len(hidden)], reverse=True)
        boxes = tuple(track.box for track, margin in lasting.items() if margin > 0)
        is_news = self._is_news(len(boxes) + len(hidden), now_s)
        if self._stay_s and not ranked:
            return Count(max([_NOTHING, *margins.values()]), has_lasted=False)
        margin = max(ranked[rule.at_least - 1], _NOTHING) if len(ranked) >= rule.at_least else _NOTHING
        return Count(margin, boxes, is_news=is_news and margin > 0)

    def _from_detector(self, track: Track, counted_at: Box | None) -> float:
        margin = min(logit(track.box.confidence) - logit(self._settings.confidence), _MOST_FROM_DETECTOR)
        benefit = _BENEFIT if counted_at and is_same_place(counted_at, track.box) else 0
        return min(margin + benefit, _MOST_FROM_DETECTOR) + self._sensitivity

    async def _checked(self, detected: dict[Track, float], scene: Scene) -> dict[Track, float]:
        """Each track's margin, after a close look at as few as will settle the rule."""
        rule, crops, passed = self._rule, self._settings.crops, 0
        hopeful = [track for track, margin in detected.items() if margin + _MOST_FROM_GLANCE * bool(self._glancer) > 0]
        is_settled = scene.now_s - self._steady[1] >= _SETTLED_S
        enough = math.inf if rule.text or is_settled else min(rule.at_least, _ENOUGH_CHECKED)

        def urgency(track: Track) -> tuple[bool, float, float]:
            looked_s = track.look.box.time_s if track.look and rule.text else -math.inf
            return not track.dwell.has_lasted(self._stay_s, scene.now_s), looked_s, -track.box.confidence

        for track in sorted(hopeful, key=urgency) if len(hopeful) >= rule.at_least else ():
            if crops and passed < enough and self._needs_a_look(track, detected[track], scene):
                track.look, crops = await self._look(track.box, scene), crops - 1
            passed += bool(track.look and _with_look(detected[track], track.look) > 0)
        is_trusted = not rule.text and passed >= min(rule.at_least, _ENOUGH_CHECKED)
        return {
            track: _with_look(margin, track.look)
            if track.look
            else margin
            if is_trusted
            else min(margin, self._sustain)
            for track, margin in detected.items()
        }

    def _needs_a_look(self, track: Track, detected: float, scene: Scene) -> bool:
        if not (look := track.look):
            return True
        is_old, has_moved = scene.now_s - look.box.time_s >= _LOOK_AGAIN_S, not is_same_place(look.box, track.box)
        if self._rule.text or _with_look(detected, look) <= 0:
            return is_old or has_moved
        return is_old and has_moved  # One that has passed is still what it was, unless its track has jumped.

    async def _look(self, box: Box, scene: Scene) -> CloseLook:
        crop, words = scene.crop(box), math.inf
        lead = await self._glancer.lead(self._group, crop, scene.priority) if self._glancer else 0
        if self._rule.text:
            (words,) = (await self._words.in_view({"": self._rule}, crop, scene.priority)).values()
        return CloseLook(box, lead, words)

    def _is_news(self, count: int, now_s: float) -> bool:
        before, since_s = self._steady
        if count != before:
            self._steady = count, now_s if count else math.inf
        return self._rule.at_least == 1 and count > before and now_s - since_s >= _SETTLED_S


def _with_look(detected: float, look: CloseLook) -> float:
    return min(detected + min(_LEAD_SHARE * look.lead, _MOST_FROM_GLANCE), look.words)
