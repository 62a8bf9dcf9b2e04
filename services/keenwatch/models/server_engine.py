"""The engine that runs a model on an OpenAI-compatible server. The server encodes, so a token here is a pixel."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.errors import InputError
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.admission import together
from keenwatch.models.engine import Embedding, ModelInfo, Prompt
from keenwatch.models.progress import BORROWING
from keenwatch.models.server_abilities import LOGPROBS, Abilities, find_abilities
from keenwatch.models.server_client import Answer, RefusedError, ServerClient

logger = logging.getLogger(__name__)

_SURE = 4.0  # The margin of an answer that comes with no log-probability.
_WORD_TOKENS = 8
_LAYOUT_TOKENS = 48  # A server may indent its JSON.
_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}  # For vLLM.


class ServerEngine:
    def __init__(self, client: ServerClient) -> None:
        self.info = ModelInfo(client.model, "server", "a model server", "its own precision", None, 1, writes_well=False)
        self._client, self.ping = client, client.ping
        self._abilities: Abilities | None = None
        self._trying = asyncio.Lock()

    async def checked(self) -> ModelInfo:
        await self._find_abilities()
        return self.info

    async def announce(self) -> None:
        """Tries the server afresh, and logs what it lacks."""
        self._abilities = None
        missing = "; ".join((await self._find_abilities()).missing) or "it can do all that is needed"
        logger.warning("The reviewer is %s at %s: %s.", self._client.model, self._client.url, missing)

    async def encode(self, picture: NDArray[np.uint8], priority: Priority) -> Embedding:
        return Embedding(picture.reshape(-1, 3), *picture.shape[:2])

    def prefix(self, images: Sequence[Embedding], priority: Priority) -> "_Prefix":
        return _Prefix(self, images, priority)

    async def generate(self, prompts: Sequence[Prompt], priority: Priority) -> list[str]:
        return await together(self._reply(prompt, priority) for prompt in prompts)

    async def logits(self, images: Sequence[Embedding], question: Question, priority: Priority) -> NDArray[np.float32]:
        if question.lead:
            raise InputError("a model server cannot rate captions; name a model for that in `models.rating`")
        abilities = await self._find_abilities()
        options = abilities.options(1) | LOGPROBS if abilities.has_logprobs else abilities.options(_WORD_TOKENS)
        answer = await self._chat(images, question.text, priority, options)
        return np.array([_logit(answer, word) for word in question.answers], np.float32)

    async def _reply(self, prompt: Prompt, priority: Priority) -> str:
        abilities = await self._find_abilities()
        options = abilities.options(prompt.max_tokens + bool(prompt.json_schema) * _LAYOUT_TOKENS, prompt.json_schema)
        if prompt.lead:
            try:
                led = options | {"lead": prompt.lead, "extra_body": abilities.extras | _CONTINUE}
                rest = (await self._chat(prompt.images, prompt.text, priority, led)).text
                return f"{prompt.lead} {rest.strip().removeprefix(prompt.lead).lstrip()}".strip()
            except RefusedError:
                pass
        return (await self._chat(prompt.images, prompt.text, priority, options)).text.strip()

    async def _chat(
        self, images: Sequence[Embedding], text: str, priority: Priority, options: dict[str, Any]
    ) -> Answer:
        """Servers limit the pictures in a request, and its tokens, so after a refusal half as many are shown."""
        pictures = [image.tokens.reshape(image.rows, image.columns, 3) for image in images]
        with BORROWING.working():
            while True:
                try:
                    return await self._client.chat(pictures, text, priority, **options)
                except RefusedError:
                    if len(pictures) <= 1:
                        raise
                    pictures = pictures[1::2]

    async def _find_abilities(self) -> Abilities:
        with BORROWING.working():
            async with self._trying:
                found = self._abilities = self._abilities or await find_abilities(self._client)
        self.info = replace(self.info, box_units=found.box_units, writes_well=found.writes_well)
        return found


@dataclass(frozen=True)
class _Prefix:
    engine: ServerEngine
    images: Sequence[Embedding]
    priority: Priority

    async def ask(self, questions: Sequence[Question]) -> list[NDArray[np.float32]]:
        """One after another, so that the server finds the pictures in its cache."""
        return [await self.engine.logits(self.images, question, self.priority) for question in questions]


def _logit(answer: Answer, word: str) -> float:
    """A word that the server does not list is taken to be as likely as the last that it does."""
    word = word.casefold()
    if not answer.first_tokens:
        return _SURE * (re.findall(r"\w+", answer.text.casefold())[:1] == [word])
    listed = [chance for token, chance in answer.first_tokens.items() if _starts(word, token.strip().casefold())]
    return max(listed, default=min(answer.first_tokens.values()))


def _starts(word: str, token: str) -> bool:
    return token == word or (len(token) >= 3 and word.startswith(token))
