"""The engine that runs a model through transformers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from keenwatch.models.engine import Embedding, ModelInfo, Priority, Prompt, Question
from keenwatch.models.family import Family
from keenwatch.models.generation import Reply
from keenwatch.models.packed import PackedContext
from keenwatch.models.scheduler import Scheduler

T = TypeVar("T")

_scheduler = Scheduler()  # Engines in one process share its cores or its GPU, so they take turns.


async def _run(priority: Priority, step: Callable[[], T]) -> T:
    return await _scheduler.run(priority, torch.inference_mode()(step))


class TransformersEngine:
    def __init__(self, family: Family, info: ModelInfo) -> None:
        self._family = family
        self.info = info

    async def encode(self, picture: NDArray[np.uint8], priority: Priority) -> Embedding:
        return await _run(priority, partial(self._family.encode, picture))

    def prefix(self, images: Sequence[Embedding], priority: Priority) -> "_Prefix":
        return _Prefix(self._family, tuple(images), priority)

    async def generate(self, prompts: Sequence[Prompt], priority: Priority) -> list[str]:
        context = PackedContext(self._family)
        replies = await _run(priority, lambda: [Reply(self._family, prompt) for prompt in prompts])

        def advance(batch: list[Reply]) -> None:
            logits = self._family.head(context.read([reply.path for reply in batch])).float()
            for reply, row in zip(batch, logits, strict=True):
                reply.advance(row)

        for reply in replies:  # One prefill a step, so that scoring never waits for a whole batch of them.
            await _run(priority, partial(advance, [reply]))
        while unfinished := [reply for reply in replies if not reply.done]:
            await _run(priority, partial(advance, unfinished))
        return [reply.text for reply in replies]


class _Prefix:
    def __init__(self, family: Family, images: tuple[Embedding, ...], priority: Priority) -> None:
        self._family = family
        self._images = images
        self._priority = priority
        self._context = PackedContext(family)

    async def ask(self, questions: Sequence[Question]) -> list[NDArray[np.float32]]:
        return await _run(self._priority, partial(self._logits, questions)) if questions else []

    def _logits(self, questions: Sequence[Question]) -> list[NDArray[np.float32]]:
        tokenised = [self._family.chat.question(len(self._images), question) for question in questions]
        hidden = self._context.read([(self._images, tokens) for tokens, _ in tokenised]).float()
        # Only the answers' rows of the head, in float32: bfloat16 logits move in steps of 0.125.
        weight = self._family.head.weight
        return [
            (weight[list(answers)].float() @ state).cpu().numpy()
            for (_, answers), state in zip(tokenised, hidden, strict=True)
        ]
