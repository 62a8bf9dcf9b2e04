"""Tags, then InterTC's boxes and description. The same steps serve an incident and a whole recording."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from keenwatch.analysis.rules.trial import try_rule
from keenwatch.analysis.spec import StreamSpec
from keenwatch.core.incident import Finding, Snapshot, Verdict
from keenwatch.core.methods.wording import measured_facts
from keenwatch.stages.building import Stages
from keenwatch.stages.messages import LocateRequest, Shot, ShowRequest
from keenwatch.video.pictures import to_jpeg, with_boxes

T = TypeVar("T")


def spread(items: Sequence[T], count: int, best: T) -> list[T]:
    """Up to `count` items, evenly spaced. Where there is room for one only, it is `best`."""
    if count == 1:
        return [best]
    return [items[index] for index in np.unique(np.linspace(0, len(items) - 1, count).round().astype(int))]


def show(spec: StreamSpec, shots: Sequence[Shot], tags: Sequence[str] = ()) -> ShowRequest:
    stills = tuple(replace(shot, nearby=()) for shot in shots)
    return ShowRequest(stills, tuple(tags), spec.camera.site_prior or "", spec.camera.context)


class Explainer:
    def __init__(self, spec: StreamSpec, stages: Stages) -> None:
        self._spec, self._stages = spec, stages
        self._settings = spec.profile.review

    async def tags(self, shots: Sequence[Shot], *, alarmed: bool, rule: str = "") -> tuple[str, ...]:
        if rule:
            return (self._spec.camera.rules[rule].words,)
        (tags,) = await self._stages.describer.tag([replace(show(self._spec, shots), alarmed=alarmed)])
        return tags

    async def reviewers_verdict(self, shots: Sequence[Shot], tags: Sequence[str], rule: str) -> Verdict:
        """A model server's second look. It is no judge of a detector's finds, which may be a few pixels high."""
        own = self._spec.camera.rules.get(rule)
        if not self._spec.profile.models.reviewer or (own and own.object):
            return "described"
        request = replace(show(self._spec, shots, tags), rule=own.text if own else "")
        (margin,) = await self._stages.describer.judge([request])
        return "confirmed" if margin > 0 else "dismissed" if margin < self._settings.dismiss_below else "described"

    async def with_objects(self, shots: Sequence[Shot], rule: str) -> list[Shot]:
        """For stored frames, whose boxes must be found again."""
        if not (rule and self._spec.camera.rules[rule].object):
            return [*shots]
        tried = [await try_rule(self._spec, self._stages, rule, shot.picture, shot.time_s) for shot in shots]
        return [replace(shot, boxes=boxes) for shot, (_, boxes) in zip(shots, tried, strict=True)]

    async def complete(self, finding: Finding, shots: Callable[[int], Sequence[Shot]]) -> Finding:
        """`shots` gives up to a number of the finding's frames."""
        return await self.explain(finding, shots(self._settings.box_frames), shots(self._settings.describe_frames))

    async def explain(self, finding: Finding, located: Sequence[Shot], described: Sequence[Shot]) -> Finding:
        """Box the `located` shots, then describe them together with the `described` ones."""
        boxes = [box for shot in located for box in shot.boxes]
        if located and not boxes:
            requests = [LocateRequest(shot, finding.tags) for shot in located]
            boxes = [box for box in await self._stages.localizer.locate(requests) if box]
        shots = {shot.time_s: shot for shot in described}
        for shot in located if self._settings.draw_boxes else ():
            if drawn := [box for box in boxes if box.time_s == shot.time_s]:
                # A boxed frame takes the place of the nearest plain one, which keeps the count of frames.
                if plain := [time_s for time_s, other in shots.items() if not other.boxed]:
                    del shots[min(plain, key=lambda time_s: abs(time_s - shot.time_s))]
                shots[shot.time_s] = Shot(shot.time_s, with_boxes(shot.picture, drawn), boxed=True)
        request = show(self._spec, [shots[time_s] for time_s in sorted(shots)], finding.tags)
        (description,) = await self._stages.describer.describe([request])
        if not description and finding.tags:
            description = measured_facts(finding.end_s - finding.start_s, next(iter(boxes), None))
        snapshots = tuple(Snapshot(shot.time_s, to_jpeg(shot.picture)) for shot in located)
        return replace(finding, description=description, boxes=tuple(boxes), snapshots=snapshots)
