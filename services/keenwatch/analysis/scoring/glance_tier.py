"""The glance: an image-text model on each pane of a window and the crop around its motion, less what is usual there."""

from collections import defaultdict
from functools import partial

import numpy as np

from keenwatch.analysis.scoring.framing import Focus, Framing
from keenwatch.analysis.scoring.gate import Gate
from keenwatch.analysis.scoring.phrase_tier import PhraseTier
from keenwatch.analysis.scoring.scored import Reading, Sight
from keenwatch.analysis.scoring.search import Search
from keenwatch.analysis.scoring.tier import Doubt, Look, TierInputs
from keenwatch.analysis.windows import Window
from keenwatch.config.tiers import OTHER, Glance
from keenwatch.core.marks import Arrays
from keenwatch.core.methods.boxes import Region
from keenwatch.core.methods.memory import SceneMemory
from keenwatch.core.methods.phrases import CROP_ALONE, Margins, stillness_penalty, with_crop
from keenwatch.core.telemetry.tracing import span
from keenwatch.core.threads import in_thread
from keenwatch.stages.messages import Match, MatchRequest


class GlanceTier(PhraseTier):
    def __init__(self, name: str, settings: Glance, inputs: TierInputs) -> None:
        super().__init__(name, settings, inputs)
        spec = inputs.spec
        self._settings, self._sensitivity = settings, spec.camera.sensitivity
        self._is_brisk = np.isin(self._kinds, settings.brisk)
        self._head_starts = np.array([settings.head_start.get(kind, 0) for kind in self._kinds], np.float32)
        self._is_lasting = np.isin(self._kinds, [*settings.lasting, OTHER])
        self._framing = Framing()
        self._searches: dict[Region, Search] = defaultdict(lambda: Search(settings.search_every_s))
        self._memory = SceneMemory(settings.memory, self.keys[name], inputs.memory)
        self._gate = Gate(settings, spec.name if spec.mode.is_live() else "")  # A file's name must not move its scores.

    @property
    def memory(self) -> Arrays:
        return self._memory.stored

    async def read(self, look: Look) -> Reading:
        sights, scale = await self._see(look), look.scales[self.name]
        alarm_level = scale.zero + self._sensitivity * scale.unit  # The memory must not undo a change of sensitivity.
        excess = [self._memory.excess(sight.embedding, alarm_level, scale.unit) * ~self._is_lasting for sight in sights]
        by_sight = np.array([sight.margins for sight in sights]) - excess
        best = int(by_sight.max(1).argmax())
        margins, top = by_sight[best], float(by_sight[best].max())
        may_be_lasting = scale.apply(margins[self._is_lasting].max(initial=-np.inf)) > self._settings.gate
        return Reading(
            {self.name: top},
            sight=sights[best],
            sights=sights,
            kinds=dict(zip(self._kinds, margins.tolist(), strict=True)),
            usual=0 if may_be_lasting else float(sights[best].margins.max() - top) / scale.unit,
        )

    def learn(self, reading: Reading, seconds: float) -> None:
        for sight in reading.sights:
            self._memory.learn(sight.embedding, sight.margins, seconds)

    def doubt(self, look: Look, reading: Reading) -> Doubt:
        raw, scale = reading.raw[self.name], look.scales[self.name]
        return self._gate.doubt(look.window.without_detail(), raw, scale, in_incident=look.in_incident)

    def is_due(self, window: Window) -> bool:
        return self._gate.is_due(window)

    async def measure(self, look: Look) -> Reading:
        best = max(await self._see(look), key=lambda sight: sight.margins.max())
        return Reading({self.name: float(best.margins.max())}, sight=best)

    async def _see(self, look: Look) -> tuple[Sight, ...]:
        with span("crop"):
            focuses, requests = await in_thread(partial(self._frame, look))
        matches = await self._encoder.match(requests)
        return tuple([await self._sight(look, *pane) for pane in zip(focuses, matches, strict=True)])

    def _frame(self, look: Look) -> tuple[list[Focus], list[MatchRequest]]:
        focuses, frames = self._framing.choose(look.window), self._settings.frames
        return focuses, [MatchRequest(self.name, focus.views(look.window, frames), look.priority) for focus in focuses]

    async def _sight(self, look: Look, focus: Focus, match: Match) -> Sight:
        rows, search = match.margins, self._searches[focus.pane]
        margins = self._by_kind(with_crop(rows[:-1].mean(0), rows[-1]) if focus.square else rows.mean(0), focus)
        if match.by_part is not None and (second := search.next(focus, match.by_part, look.window.end_s)):
            with span("crop"):
                close_up = await in_thread(partial(second.close_up, look.window))
            (closer,) = await self._encoder.match([MatchRequest(self.name, (close_up,), look.priority)])
            alone = self._by_kind(closer.margins[0] - CROP_ALONE, second)
            scale = look.scales.get(self.name)
            search.follow(second if scale and scale.apply(alone.max()) > self._settings.gate else None)
            focus, margins = second if alone.max() > margins.max() else focus, np.maximum(alone, margins)
        return Sight(focus, match.embedding[0], margins, match)

    def _by_kind(self, margins: Margins, focus: Focus) -> Margins:
        return np.where(self._is_brisk, margins - stillness_penalty(focus.motion), margins) + self._head_starts
