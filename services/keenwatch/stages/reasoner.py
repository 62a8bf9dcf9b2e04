"""The Reasoner: the language model. A window's KV cache lives and dies inside one call."""

import asyncio
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.methods.calibration import Scale
from keenwatch.core.methods.routing import due
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.engine import Embedding, Engine, ModelInfo, Prompt
from keenwatch.stages.messages import Ask, RateRequest, ScoreRequest

_DIGITS = tuple("0123456789")


class Reasoner:
    def __init__(self, engine: Engine, rater: Engine | None = None) -> None:
        """`rater` is a different model for rating captions."""
        self._engine = engine
        self._rater = rater or engine

    async def score(self, requests: Sequence[ScoreRequest]) -> list[dict[str, float]]:
        """Raw margins by name, for the propositions that routing reached."""
        return await asyncio.gather(*map(self._score, requests))

    async def _score(self, request: ScoreRequest) -> dict[str, float]:
        prefix = self._engine.prefix(request.images, request.priority)
        asks = {ask.name: ask for ask in request.asks}
        routes = {ask.name: ask.when for ask in request.asks}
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

    async def generate(self, requests: Sequence[Prompt]) -> list[str]:
        """Lends this model to the Localizer and the Describer, always behind scoring."""
        return await self._engine.generate(requests, Priority.REVIEW)

    async def info(self, requests: Sequence[str]) -> list[ModelInfo]:
        """For each role, "scoring" or "rating", its model."""
        return [(self._rater if role == "rating" else self._engine).info for role in requests]


def _softmax(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    weights = np.exp(logits.astype(np.float64) - logits.max())
    return np.asarray(weights / weights.sum())


async def raw_margins(
    reasoner: Reasoner,
    images: Sequence[Embedding],
    questions: Mapping[str, tuple[Question, ...]],
    priority: Priority = Priority.SCORING,
) -> dict[str, float]:
    """Ask everything, with no routing and no calibration."""
    asks = tuple(Ask(name, asked, (), Scale()) for name, asked in questions.items())
    return (await reasoner.score([ScoreRequest(tuple(images), asks, priority)]))[0] if asks else {}
