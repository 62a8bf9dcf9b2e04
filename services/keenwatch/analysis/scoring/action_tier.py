"""The tier that sees motion: a video-text model on every frame of the window, where the glance looked."""

from functools import partial

import numpy as np

from keenwatch.analysis.scoring.framing import Framing
from keenwatch.analysis.scoring.phrase_tier import PhraseTier
from keenwatch.analysis.scoring.scored import Reading
from keenwatch.analysis.scoring.tier import Look
from keenwatch.core.telemetry.tracing import span
from keenwatch.core.threads import in_thread
from keenwatch.stages.messages import MatchRequest


class ActionTier(PhraseTier):
    async def read(self, look: Look) -> Reading:
        """Its margin is for anything alarming at all, since it often mistakes one kind for another."""
        focus = look.focus or Framing().choose(look.window)[0]
        with span("crop"):
            clip = await in_thread(partial(focus.clip, look.window))
        (match,) = await self._encoder.match([MatchRequest(self.name, clip, look.priority)])
        kinds = dict(zip(self._kinds, match.margins[-1].tolist(), strict=True))
        return Reading({self.name: float(np.logaddexp.reduce(match.margins[-1]))}, kinds=kinds)

    async def measure(self, look: Look) -> Reading:
        return await self.read(look)
