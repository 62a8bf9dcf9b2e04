"""The Encoder: the vision tower, and the image-text models that compare pictures with phrases."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from keenwatch.config.tiers import Phrases
from keenwatch.core.methods.phrases import Margins, kind_margins
from keenwatch.models.engine import Embedding, Engine, Matcher, OpenMatcher
from keenwatch.stages.messages import EncodeRequest, Match, MatchRequest, PhraseRequest


class Encoder:
    def __init__(self, engine: Engine, matchers: Mapping[str, tuple[Phrases, Matcher]] | None = None) -> None:
        """`matchers` are by tier."""
        self._engine = engine
        self._matchers = matchers or {}

    async def encode(self, requests: Sequence[EncodeRequest]) -> list[Embedding]:
        return await asyncio.gather(*(self._engine.encode(r.picture.opened(), r.priority) for r in requests))

    async def match(self, requests: Sequence[MatchRequest]) -> list[Match]:
        return await asyncio.gather(*map(self._match, requests))

    async def embed_phrases(self, requests: Sequence[PhraseRequest]) -> list[NDArray[np.float32]]:
        """A row for each phrase: the mean over the tier's wordings of it."""
        return [await self._embed_phrases(request) for request in requests]

    async def _embed_phrases(self, request: PhraseRequest) -> NDArray[np.float32]:
        tier, matcher = self._matchers[request.tier]
        if request.is_query:
            return await cast(OpenMatcher, matcher).embed_queries(request.phrases, request.priority)
        worded = [wording.format(phrase=phrase) for wording in tier.wordings for phrase in request.phrases]
        rows = await cast(OpenMatcher, matcher).embed(worded, request.priority)
        return np.asarray(rows.reshape(len(tier.wordings), len(request.phrases), -1).mean(0))

    async def _match(self, request: MatchRequest) -> Match:
        tier, matcher = self._matchers[request.tier]
        logits, embedding, by_part, parts = await matcher.match(request.pictures, request.priority)

        def margins(rows: NDArray[np.float32]) -> Margins:
            return kind_margins(rows.reshape(len(rows), len(tier.wordings), -1), [*map(len, tier.kinds.values())])

        return Match(margins(logits), embedding, None if by_part is None else margins(by_part).max(1), parts)
