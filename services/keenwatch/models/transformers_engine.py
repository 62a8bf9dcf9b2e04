"""The engine that runs a model through transformers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.engine import Embedding, ModelInfo, Prompt
from keenwatch.models.family import Family, Path
from keenwatch.models.forked import ForkedContext
from keenwatch.models.generation import Reply
from keenwatch.models.memory import explain_exhaustion
from keenwatch.models.packed import PackedContext
from keenwatch.models.scheduler import SHARED
from keenwatch.models.schemas import Schemas

F = TypeVar("F", bound=Callable[..., object])
Logits = list[NDArray[np.float32]]

_PICTURES_A_BATCH = 32
_PREFIXES_A_BATCH = 16
_QUESTIONS_A_STEP = 64  # Longer lists take several steps, so that scoring can pass them.
_PACKED_TEXT_TOKENS = 4096  # Attention spans all of a packed context, so past this a fresh one is cheaper.


def _step(function: F) -> F:
    return explain_exhaustion()(torch.inference_mode()(function))


class TransformersEngine:
    def __init__(self, family: Family, info: ModelInfo, *, across_streams: bool = False) -> None:
        """`across_streams` joins waiting calls into one forward, which pays where one call cannot fill the device."""
        self.family = family
        self.info = info
        self._schemas = Schemas(family)
        self._forks = not family.plain_attention or (across_streams and family.cell_pixels > 0)
        self._pictures_a_batch = _PICTURES_A_BATCH if across_streams else 1
        self._prefixes_a_batch = _PREFIXES_A_BATCH if across_streams and self._forks else 1

    async def encode(self, picture: NDArray[np.uint8], priority: Priority) -> Embedding:
        return await SHARED.run(priority, self._encode, picture, self._pictures_a_batch)

    def prefix(self, images: Sequence[Embedding], priority: Priority) -> "_Prefix":
        return _Prefix(self, tuple(images), priority)

    async def generate(self, prompts: Sequence[Prompt], priority: Priority) -> list[str]:
        replies = [await SHARED.run(priority, self._begin, prompt) for prompt in prompts]
        advance = partial(self._advance, self._context())
        for reply in replies:  # One prefill a step, so that scoring never waits for a whole batch of them.
            await SHARED.run(priority, advance, [reply])
        unfinished = [reply for reply in replies if not reply.done]
        while unfinished:
            unfinished = await SHARED.run(priority, advance, unfinished)
        return [reply.text for reply in replies]

    def _context(self) -> PackedContext | ForkedContext:
        return ForkedContext(self.family) if self._forks else PackedContext(self.family)

    @_step
    def _encode(self, pictures: list[NDArray[np.uint8]]) -> list[Embedding]:
        return self.family.encode_all(pictures)

    def _begin(self, prompts: list[Prompt]) -> list[Reply]:
        return [Reply(self.family, self._schemas, prompt) for prompt in prompts]

    @_step
    def _advance(self, context: PackedContext | ForkedContext, batches: list[list[Reply]]) -> list[list[Reply]]:
        """Adds a token to each reply and returns those that need more."""
        (replies,) = batches
        logits = self.family.head(context.extend([reply.path for reply in replies])).float()
        for reply, row in zip(replies, logits, strict=True):
            reply.advance(row)
        return [[reply for reply in replies if not reply.done]]

    @_step
    def _answer(self, asks: list[tuple["_Prefix", Sequence[Question]]]) -> list[Logits]:
        tokenised = [[self.family.chat.question(len(prefix.images), q) for q in asked] for prefix, asked in asks]
        reads = [
            (prefix, [(prefix.images, t) for t, _ in row]) for (prefix, _), row in zip(asks, tokenised, strict=True)
        ]
        # Only the answers' rows of the head, in float32: bfloat16 logits move in steps of 0.125.
        weight = self.family.head.weight
        return [
            [(weight[list(ids)].float() @ end.float()).cpu().numpy() for (_, ids), end in zip(row, ends, strict=True)]
            for row, ends in zip(tokenised, self._read(reads), strict=True)
        ]

    def _read(self, reads: list[tuple["_Prefix", list[Path]]]) -> list[Tensor]:
        if self._forks:
            return ForkedContext.read_together([(prefix.forked, paths) for prefix, paths in reads])
        return [prefix.read_packed(paths) for prefix, paths in reads]


class _Prefix:
    def __init__(self, engine: TransformersEngine, images: tuple[Embedding, ...], priority: Priority) -> None:
        self._engine = engine
        self._priority = priority
        self._packed: PackedContext | None = None
        self.images = images
        self.forked = ForkedContext(engine.family)

    async def ask(self, questions: Sequence[Question]) -> Logits:
        engine, logits = self._engine, []
        for start in range(0, len(questions), _QUESTIONS_A_STEP):
            ask = (self, questions[start : start + _QUESTIONS_A_STEP])
            logits += await SHARED.run(self._priority, engine._answer, ask, engine._prefixes_a_batch)
        return logits

    def read_packed(self, paths: list[Path]) -> Tensor:
        context, self._packed = self._packed, None  # A read that fails leaves its context half written.
        if context is None or context.text_tokens > _PACKED_TEXT_TOKENS:
            context = PackedContext(self._engine.family)
        ends = context.read(paths)
        self._packed = context
        return ends
