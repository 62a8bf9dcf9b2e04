"""One pass of the detector serves all of a stream's object rules, and stands until something changes."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from keenwatch.analysis.rules.scene import Scene
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.rules import Rule
from keenwatch.core.methods.boxes import WHOLE, Box
from keenwatch.core.methods.zones import bounds
from keenwatch.core.modes import Mode
from keenwatch.models.tickets import Lapsed
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.messages import DetectRequest
from keenwatch.video.sampler import Sample

_CAMERAS_PATIENCE_S = 3.0


class Finder:
    def __init__(self, spec: StreamSpec, localizer: Localizer) -> None:
        self._spec, self._settings, self._localizer = spec, spec.profile.rules.detector, localizer
        self._objects = [*dict.fromkeys(rule.object for rule in spec.camera.rules.values() if rule.object)]
        self._seen: Sample | None = None
        self._found: dict[str, tuple[Box, ...]] = {}
        self._late: asyncio.Task[None] | None = None

    async def find(self, rules: Collection[Rule], scene: Scene) -> dict[str, list[Box]] | None:
        """By object. Only a change in the zones of these `rules` is worth a new look.

        A camera is not kept waiting for a detector that is loading or down. Its last finds stand for a while, and
        after that there are none.
        """
        if (late := self._late) and late.done():
            self._late = None
            with suppress(Lapsed):  # That was an earlier window's turn.
                late.result()
        if not self._late and self._needs_a_look(rules, scene):
            await (self._detect_in_time(scene) if self._spec.mode is Mode.CAMERA else self._detect(scene))
        if self._late and not self._is_recent(scene):
            return None
        time_s = scene.sample.time_s
        return {name: [replace(box, time_s=time_s) for box in boxes] for name, boxes in self._found.items()}

    def _is_recent(self, scene: Scene) -> bool:
        return self._seen is not None and scene.now_s - self._seen.time_s < self._settings.again_s

    def _needs_a_look(self, rules: Collection[Rule], scene: Scene) -> bool:
        if not (self._seen and self._is_recent(scene)):
            return True
        regions = {bounds(self._spec.camera.zones[rule.zone]) if rule.zone else WHOLE for rule in rules}
        return any(scene.differs_from(self._seen, region) for region in regions)

    async def _detect_in_time(self, scene: Scene) -> None:
        detecting = asyncio.create_task(self._detect(scene))
        await asyncio.wait([detecting], timeout=_CAMERAS_PATIENCE_S)
        if detecting.done():
            detecting.result()
        else:
            self._late = detecting

    async def _detect(self, scene: Scene) -> None:
        pixels, sample = self._settings.pixels, scene.sample
        picture = sample.picture if pixels and pixels <= self._spec.profile.sampling.max_pixels else scene.sharpest
        wanted = tuple(map(self._settings.classes_of, self._objects))
        (found,) = await self._localizer.detect([DetectRequest(sample.time_s, picture, wanted, scene.priority)])
        self._found, self._seen = dict(zip(self._objects, found, strict=True)), sample
