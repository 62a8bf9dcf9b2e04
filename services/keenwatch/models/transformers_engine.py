"""The engine that runs a model through transformers."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import cast, get_args

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.engine import Embedding, ModelInfo, Part, Prompt
from keenwatch.models.family import Family, Path
from keenwatch.models.forked import ForkedContext
from keenwatch.models.generation import Reply
from keenwatch.models.memory import BatchLimit
from keenwatch.models.packed import PackedContext
from keenwatch.models.scheduler import SHARED
from keenwatch.models.schemas import Schemas

Logits = list[NDArray[np.float32]]
Context = PackedContext | ForkedContext

_PICTURES_A_BATCH, _BYTES_A_PICTURE = 32, 0.04e9
_PREFIXES_A_BATCH, _BYTES_A_PREFIX = 16, 0.34e9  # As Qwen3.5-9B needs. Other models are found out as they run.
_QUESTIONS_A_STEP = 64  # Longer lists take several steps, so that scoring can pass them.
_PACKED_TEXT_TOKENS = 4096  # Attention spans all of a packed context, so past this a fresh one is cheaper.


class TransformersEngine:
    def __init__(
        self,
        family: Family,
        info: ModelInfo,
        *,
        across_streams: bool = False,
        working_bytes: Mapping[Part, float] | None = None,
    ) -> None:
        """`across_streams` joins waiting calls into one forward, which pays where one call cannot fill the device."""
        self.family = family
        self.info = info
        self._schemas = Schemas(family)
        self._forks = not family.plain_attention or (across_streams and family.cell_pixels > 0)
        vision_bytes, language_bytes = ((working_bytes or {}).get(part, sys.maxsize) for part in get_args(Part))
        self.pictures = BatchLimit(_PICTURES_A_BATCH if across_streams else 1, vision_bytes, _BYTES_A_PICTURE)
        most = _PREFIXES_A_BATCH if across_streams and self._forks else 1
        self.prefixes = BatchLimit(most, language_bytes, _BYTES_A_PREFIX)

    async def encode(self, picture: NDArray[np.uint8], priority: Priority) -> Embedding:
        return await SHARED.run(priority, self._encode, picture, self.pictures.size)

    def prefix(self, images: Sequence[Embedding], priority: Priority) -> "_Prefix":
        return _Prefix(self, tuple(images), priority)

    async def generate(self, prompts: Sequence[Prompt], priority: Priority) -> list[str]:
        replies = [await SHARED.run(priority, self._begin, prompt) for prompt in prompts]
        context = ForkedContext(self.family, self.prefixes) if self._forks else PackedContext(self.family)
        for reply in replies:  # One prefill a step, so that scoring never waits for a whole batch of them.
            await SHARED.run(priority, self._prefill, (context, [reply]))
        while not all(reply.done for reply in replies):
            await SHARED.run(priority, self._advance, (context, replies), self.prefixes.size)
        return [reply.text for reply in replies]

    def _encode(self, pictures: list[NDArray[np.uint8]]) -> list[Embedding]:
        return self.pictures.run(len(pictures), partial(self.family.encode_all, pictures))

    def _begin(self, prompts: list[Prompt]) -> list[Reply]:
        return [Reply(self.family, self._schemas, prompt) for prompt in prompts]

    def _prefill(self, calls: list[tuple[Context, list[Reply]]]) -> list[None]:
        """A step of its own, so that it joins no batch."""
        return self._advance(calls)

    def _advance(self, calls: list[tuple[Context, list[Reply]]]) -> list[None]:
        """Adds a token to each reply that needs more."""
        going = [(context, reply) for context, replies in calls for reply in replies if not reply.done]

        def step() -> None:
            if not going:  # They were finished by a batch that then failed.
                return
            if isinstance(context := going[0][0], PackedContext):
                ends = context.read([reply.path for _, reply in going])
            else:
                ends = ForkedContext.extend_together([(cast(ForkedContext, c), reply.path) for c, reply in going])
            for (_, reply), row in zip(going, self.family.head(ends).float(), strict=True):
                reply.advance(row)

        return [self.prefixes.run(len(calls), step)] * len(calls)

    def _answer(self, asks: list[tuple["_Prefix", Sequence[Question]]]) -> list[Logits]:
        return self.prefixes.run(len(asks), partial(self._logits, asks))

    def _logits(self, asks: list[tuple["_Prefix", Sequence[Question]]]) -> list[Logits]:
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
        self.forked = ForkedContext(engine.family, engine.prefixes)

    async def ask(self, questions: Sequence[Question]) -> Logits:
        engine, logits = self._engine, []
        for start in range(0, len(questions), _QUESTIONS_A_STEP):
            ask = (self, questions[start : start + _QUESTIONS_A_STEP])
            logits += await SHARED.run(self._priority, engine._answer, ask, engine.prefixes.size)
        return logits

    def read_packed(self, paths: list[Path]) -> Tensor:
        context, self._packed = self._packed, None  # A read that fails leaves its context half written.
        if context is None or context.text_tokens > _PACKED_TEXT_TOKENS:
            context = PackedContext(self._engine.family)
        ends = context.read(paths)
        self._packed = context
        return ends
