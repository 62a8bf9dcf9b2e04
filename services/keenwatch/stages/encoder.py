"""The Encoder: the vision tower, and the image-text models that compare pictures with phrases."""

import asyncio
from collections.abc import Mapping, Sequence

from keenwatch.config.tiers import Phrases
from keenwatch.core.methods.phrases import phrase_margin
from keenwatch.models.engine import Embedding, Engine, Matcher
from keenwatch.stages.messages import EncodeRequest, Match, MatchRequest


class Encoder:
    def __init__(self, engine: Engine, matchers: Mapping[str, tuple[Phrases, Matcher]] | None = None) -> None:
        """`matchers` are by tier."""
        self._engine = engine
        self._matchers = matchers or {}

    async def encode(self, requests: Sequence[EncodeRequest]) -> list[Embedding]:
        return await asyncio.gather(*(self._engine.encode(r.picture, r.priority) for r in requests))

    async def match(self, requests: Sequence[MatchRequest]) -> list[Match]:
        return await asyncio.gather(*map(self._match, requests))

    async def _match(self, request: MatchRequest) -> Match:
        tier, matcher = self._matchers[request.tier]
        logits, embedding = await matcher.match(request.pictures, request.priority)
        return Match(phrase_margin(logits.reshape(len(logits), len(tier.wordings), -1), len(tier.alarming)), embedding)
