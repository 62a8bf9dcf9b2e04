"""The Reasoner: the language model. A window's KV cache lives and dies inside one call."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.methods.calibration import Scale
from keenwatch.core.methods.routing import due
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.engine import CheckedEngine, Embedding, Engine, ModelInfo, Prompt
from keenwatch.stages.embeddings import Embeddings
from keenwatch.stages.messages import Ask, GenerateRequest, RateRequest, ScoreRequest, TileRequest
from keenwatch.stages.parcel import parcels
from keenwatch.video.pictures import Picture

_DIGITS = tuple("0123456789")


class Reasoner:
    def __init__(self, engine: Engine, embeddings: Embeddings, rater: Engine | None = None) -> None:
        """`rater` is a different model for rating captions."""
        self._engine = engine
        self._embeddings = embeddings
        self._rater = rater or engine

    async def score(self, requests: Sequence[ScoreRequest]) -> list[dict[str, float]]:
        """Raw margins by name, for the propositions that routing reached."""
        priority = min((request.priority for request in requests), default=Priority.SCORING)
        windows = await self._embeddings.of([request.pictures for request in requests], priority)
        return await asyncio.gather(
            *(self._score(w, r.asks, r.priority) for w, r in zip(windows, requests, strict=True))
        )

    async def score_tiles(self, requests: Sequence[TileRequest]) -> list[NDArray[np.float64]]:
        """The raw margin of each tile of a picture's tokens, shown alone. Nothing is encoded again."""
        windows = await self._embeddings.of([(request.picture,) for request in requests], Priority.REVIEW)
        return [await self._score_tiles(image, request) for (image,), request in zip(windows, requests, strict=True)]

    async def _score_tiles(self, image: Embedding, request: TileRequest) -> NDArray[np.float64]:
        side, asks = request.tiles_a_side, [Ask("tile", request.questions, (), Scale())]
        grid = image.tokens.reshape(image.rows, image.columns, -1)
        tiles = [tile for band in np.array_split(grid, side) for tile in np.array_split(band, side, axis=1)]
        images = [Embedding(tile.reshape(-1, tile.shape[2]), *tile.shape[:2]) for tile in tiles]
        margins = await asyncio.gather(*(self._score([tile], asks, Priority.REVIEW) for tile in images))
        return np.array([raw["tile"] for raw in margins]).reshape(side, side)

    async def _score(self, images: Sequence[Embedding], listed: Sequence[Ask], priority: Priority) -> dict[str, float]:
        prefix = self._engine.prefix(images, priority)
        asks = {ask.name: ask for ask in listed}
        routes = {ask.name: ask.when for ask in listed}
        raw: dict[str, float] = {}
        while names := due(routes, {name: asks[name].scale.apply(margin) for name, margin in raw.items()}):
            logits = iter(await prefix.ask([question for name in names for question in asks[name].questions]))
            for name in names:
                pairs = [next(logits) for _ in asks[name].questions]
                raw[name] = float(np.mean([affirming - denying for affirming, denying in pairs]))
        return raw

    async def rate(self, requests: Sequence[RateRequest]) -> list[float]:
        """The expected rating on 0, 0.1 ... 1, from the chance of a leading 1 and of each digit after "0."."""
        questions = [q for r in requests for q in (Question(r.text, ("0", "1")), Question(r.text, _DIGITS, "0."))]
        priority = min((request.priority for request in requests), default=Priority.SCORING)
        chances = [_softmax(logits) for logits in await self._rater.prefix([], priority).ask(questions)]
        return [
            float(one + zero * tenths @ np.arange(10) / 10)
            for (zero, one), tenths in zip(chances[::2], chances[1::2], strict=True)
        ]

    async def generate(self, requests: Sequence[GenerateRequest]) -> list[str]:
        """Lends this model to the Localizer and the Describer, always behind scoring."""
        windows = await self._embeddings.of([request.pictures for request in requests], Priority.REVIEW)
        prompts = [
            Prompt(w, r.text, r.max_tokens, r.lead, r.json_schema) for w, r in zip(windows, requests, strict=True)
        ]
        return await self._engine.generate(prompts, Priority.REVIEW)

    async def info(self, requests: Sequence[str]) -> list[ModelInfo]:
        """For each role, "scoring" or "rating", its model."""
        engines = [self._rater if role == "rating" else self._engine for role in requests]
        return [await engine.checked() if isinstance(engine, CheckedEngine) else engine.info for engine in engines]


def _softmax(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    weights = np.exp(logits.astype(np.float64) - logits.max())
    return np.asarray(weights / weights.sum())


async def raw_margins(
    reasoner: Reasoner,
    pictures: Iterable[Picture],
    questions: Mapping[str, tuple[Question, ...]],
    priority: Priority = Priority.SCORING,
) -> dict[str, float]:
    """Ask everything, with no routing and no calibration."""
    asks = tuple(Ask(name, asked, (), Scale()) for name, asked in questions.items())
    return (await reasoner.score([ScoreRequest(parcels(pictures), asks, priority)]))[0] if asks else {}
