"""Greedy decoding of one reply, a token at a time."""

import torch
from torch import Tensor
from transformers import LogitsProcessorList, NoRepeatNGramLogitsProcessor, RepetitionPenaltyLogitsProcessor

from keenwatch.models.engine import Prompt
from keenwatch.models.family import Family
from keenwatch.models.packed import Path

_TEXT_ALLOWANCE = 8  # Tokens that a template may put around each image.


class Reply:
    def __init__(self, family: Family, prompt: Prompt) -> None:
        self._family = family
        self._prompt = prompt
        self._asked = family.chat.continuation(len(prompt.images), prompt.text, prompt.lead)
        self._images = prompt.images[:: self._stride_that_fits()]
        self._tokens: list[int] = []
        # Small models loop under greedy decoding.
        self._processors = LogitsProcessorList([RepetitionPenaltyLogitsProcessor(1.1), NoRepeatNGramLogitsProcessor(4)])
        self.done = False

    def _stride_that_fits(self) -> int:
        """Show every nth image when all of them would overrun the model's context."""
        room = self._family.config.max_position_embeddings - len(self._asked) - self._prompt.max_tokens
        sizes = [len(image.tokens) + _TEXT_ALLOWANCE for image in self._prompt.images]
        return next((stride for stride in range(1, len(sizes)) if sum(sizes[::stride]) < room), max(1, len(sizes)))

    @property
    def path(self) -> Path:
        return self._images, (*self._asked, *self._tokens)

    @property
    def text(self) -> str:
        return (self._prompt.lead + self._family.chat.decode(self._tokens)).strip()

    def advance(self, logits: Tensor) -> None:
        so_far = torch.tensor([self._tokens], dtype=torch.long, device=logits.device)
        token = int(self._processors(so_far, logits[None]).argmax())  # type: ignore[arg-type]
        if token not in self._family.stop_tokens:
            self._tokens.append(token)
        self.done = token in self._family.stop_tokens or len(self._tokens) >= self._prompt.max_tokens
