"""Greedy decoding of one reply, a token at a time."""

import torch
from torch import Tensor
from transformers import LogitsProcessorList, NoRepeatNGramLogitsProcessor, RepetitionPenaltyLogitsProcessor

from keenwatch.models.engine import Prompt
from keenwatch.models.family import Family, Path
from keenwatch.models.schemas import Schemas

_TEXT_ALLOWANCE = 8  # Tokens that a template may put around each image.
_OPENING_ALLOWANCE = 64  # And before the first.


def prompt_path(family: Family, prompt: Prompt, context_tokens: int) -> Path:
    """Shows every nth image when all of them would overrun the context."""
    asked = family.chat.continuation(len(prompt.images), prompt.text, prompt.lead)
    room = context_tokens - _OPENING_ALLOWANCE - len(asked) - prompt.max_tokens
    sizes = [len(image.tokens) + _TEXT_ALLOWANCE for image in prompt.images]
    stride = next((stride for stride in range(1, len(sizes)) if sum(sizes[::stride]) < room), max(1, len(sizes)))
    return prompt.images[::stride], asked


def reply_text(family: Family, prompt: Prompt, tokens: list[int]) -> str:
    return (prompt.lead + family.chat.decode([token for token in tokens if token not in family.stop_tokens])).strip()


class Reply:
    def __init__(self, family: Family, schemas: Schemas, prompt: Prompt) -> None:
        self._family = family
        self._prompt = prompt
        self._images, self._asked = prompt_path(family, prompt, family.config.max_position_embeddings)
        self._tokens: list[int] = []
        self._constraint = schemas.constraint(prompt.json_schema) if prompt.json_schema else None
        # Small models loop under greedy decoding. A schema needs no such help, and its digits must be free to repeat.
        against_loops = [RepetitionPenaltyLogitsProcessor(1.1), NoRepeatNGramLogitsProcessor(4)]
        self._processors = LogitsProcessorList(against_loops if family.is_small else [])
        self.done = False

    @property
    def path(self) -> Path:
        return self._images, (*self._asked, *self._tokens)

    @property
    def text(self) -> str:
        return reply_text(self._family, self._prompt, self._tokens)

    def advance(self, logits: Tensor) -> None:
        if self._constraint:
            token = self._constraint.choose(logits)
        else:
            so_far = torch.tensor([self._tokens], dtype=torch.long, device=logits.device)
            token = int(self._processors(so_far, logits[None]).argmax())  # type: ignore[arg-type]
        self._tokens.append(token)
        complete = self._constraint is not None and self._constraint.complete
        self.done = complete or token in self._family.stop_tokens or len(self._tokens) >= self._prompt.max_tokens
