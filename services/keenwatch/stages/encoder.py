"""The Encoder: the vision tower, and the glance."""

import asyncio
from collections.abc import Sequence

from keenwatch.config.prompts import Glance
from keenwatch.core.methods.glance import glance_margin
from keenwatch.models.engine import Embedding, Engine, Matcher
from keenwatch.stages.messages import EncodeRequest, GlanceRequest


class Encoder:
    def __init__(self, engine: Engine, glancing: tuple[Glance, Matcher] | None = None) -> None:
        self._engine = engine
        self._glancing = glancing

    async def encode(self, requests: Sequence[EncodeRequest]) -> list[Embedding]:
        return await asyncio.gather(*(self._engine.encode(r.picture, r.priority) for r in requests))

    async def glance(self, requests: Sequence[GlanceRequest]) -> list[float]:
        """Raw margins."""
        assert self._glancing is not None
        glance, matcher = self._glancing
        return [
            glance_margin(logits.reshape(len(logits), len(glance.wordings), -1), len(glance.alarming))
            for logits in await asyncio.gather(*(matcher.match(r.pictures, r.priority) for r in requests))
        ]
