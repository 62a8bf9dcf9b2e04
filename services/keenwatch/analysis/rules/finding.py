"""One pass of the detector serves all of a stream's object rules, and stands until something changes."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from keenwatch.analysis.rules.scene import Scene
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.rules import Rule
from keenwatch.core.methods.boxes import WHOLE, Box
from keenwatch.core.methods.zones import bounds
from keenwatch.core.priorities import Priority
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.messages import DetectRequest
from keenwatch.video.pictures import Picture
from keenwatch.video.sampler import Sample

_TRIAL_PICTURE = np.full((64, 64, 3), 128, np.uint8)


class Finder:
    def __init__(self, spec: StreamSpec, localizer: Localizer) -> None:
        self._spec, self._settings, self._localizer = spec, spec.profile.rules.detector, localizer
        self._objects = [*dict.fromkeys(rule.object for rule in spec.camera.rules.values() if rule.object)]
        self._seen: Sample | None = None
        self._found: dict[str, tuple[Box, ...]] = {}

    async def load(self, priority: Priority) -> None:
        if self._objects:
            await self._detect(0, _TRIAL_PICTURE, priority)

    async def find(self, rules: Collection[Rule], scene: Scene) -> dict[str, list[Box]]:
        """By object. Only a change in the zones of these `rules` is worth a new look."""
        seen, zones, pixels = self._seen, self._spec.camera.zones, self._settings.pixels
        regions = {bounds(zones[rule.zone]) if rule.zone else WHOLE for rule in rules}
        is_recent = seen and scene.now_s - seen.time_s < self._settings.again_s
        if not (seen and is_recent) or any(scene.differs_from(seen, region) for region in regions):
            is_small = pixels and pixels <= self._spec.profile.sampling.max_pixels
            picture = scene.sample.picture if is_small else scene.sharpest
            self._found, self._seen = await self._detect(scene.sample.time_s, picture, scene.priority), scene.sample
        return {
            name: [replace(box, time_s=scene.sample.time_s) for box in boxes] for name, boxes in self._found.items()
        }

    async def _detect(self, time_s: float, picture: Picture, priority: Priority) -> dict[str, tuple[Box, ...]]:
        wanted = tuple(map(self._settings.classes_of, self._objects))
        (found,) = await self._localizer.detect([DetectRequest(time_s, picture, wanted, priority)])
        return dict(zip(self._objects, found, strict=True))
