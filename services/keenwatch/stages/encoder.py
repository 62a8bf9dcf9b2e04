"""The Encoder: the vision tower."""

import asyncio
from collections.abc import Sequence

from keenwatch.models.engine import Embedding, Engine
from keenwatch.stages.messages import EncodeRequest


class Encoder:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def encode(self, requests: Sequence[EncodeRequest]) -> list[Embedding]:
        return await asyncio.gather(*(self._engine.encode(r.picture, r.priority) for r in requests))
