"""What differs between model families. The base class is a text-only chat model."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from keenwatch.core.errors import InputError
from keenwatch.models.chat import Chat, Tokens
from keenwatch.models.engine import Embedding

Path = tuple[tuple[Embedding, ...], Tokens]
"""Images, and the tokens that follow them."""


@dataclass(frozen=True)
class Span:
    """A run of tokens, ready for the language model."""

    embeds: Tensor
    positions: Tensor
    """Shape (tokens,), or (axes, tokens) where positions have several axes."""

    @staticmethod
    def join(spans: Sequence["Span"]) -> "Span":
        return Span(torch.cat([span.embeds for span in spans]), torch.cat([span.positions for span in spans], -1))

    @property
    def next_position(self) -> int:
        return int(self.positions.max()) + 1


class Family:
    loader: Any = AutoModelForCausalLM
    box_units: str | None = None
    cell_pixels = 0
    is_small = False

    def __init__(self, name: str, model: Any) -> None:
        self.device: torch.device = model.device
        self.dtype: torch.dtype = model.dtype
        self.config = model.config.get_text_config()
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.chat = Chat(self.tokenizer, self.render)
        self.language: Any = model.get_decoder()
        self.head: Any = model.get_output_embeddings()
        self.vision: Any = None
        self.image_width: int = self.config.hidden_size
        # transformers renamed this argument within the range that we support.
        parameters = inspect.signature(self.language.forward).parameters
        self._cache_argument = "cache" if "cache" in parameters else "past_key_values"
        stops = model.generation_config.eos_token_id
        self.stop_tokens = {self.tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])} - {None}

    def render(self, images: int, text: str) -> str:
        if images:
            raise InputError("this model reads text only; name a vision-language model")
        turn = [{"role": "user", "content": text}]
        return str(
            self.tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False, enable_thinking=False)
        )

    def encode_all(self, pictures: Sequence[NDArray[np.uint8]]) -> list[Embedding]:
        raise InputError("this model reads text only; name a vision-language model")

    def opening(self, images: Sequence[Embedding]) -> Span:
        """Everything before the text: the template's start and the images."""
        tokens = self.chat.opening(len(images))
        return self.text(tokens, range(len(tokens)))

    def text(self, tokens: Sequence[int], positions: Sequence[int]) -> Span:
        embeds = self.language.get_input_embeddings()(torch.tensor(tokens, dtype=torch.long, device=self.device))
        return Span(embeds, torch.tensor(positions, dtype=torch.long, device=self.device))

    def forward(self, rows: Sequence[Span], mask: Tensor | None, cache: Any) -> Tensor:
        """Hidden states of equally long spans, each after its own row of the cache."""
        hidden: Tensor = self.language(
            **self.language_inputs(torch.stack([row.embeds for row in rows])),
            position_ids=torch.stack([row.positions for row in rows], -2),
            attention_mask=mask,
            **{self._cache_argument: cache},
            use_cache=True,
        ).last_hidden_state
        return hidden

    def language_inputs(self, embeds: Tensor) -> dict[str, Any]:
        return {"inputs_embeds": embeds}

    @property
    def is_recurrent(self) -> bool:
        return "linear_attention" in (getattr(self.config, "layer_types", None) or ())

    @property
    def plain_attention(self) -> bool:
        """Whether every layer attends to all earlier tokens and keeps no other state."""
        if kinds := getattr(self.config, "layer_types", None):
            return set(kinds) == {"full_attention"}
        return not getattr(self.config, "sliding_window", None)

    def to_tensor(self, image: Embedding, device: str | None = None) -> Tensor:
        if image.tokens.shape != (image.rows * image.columns, self.image_width):
            raise InputError("an image was encoded by another model; the encoder must name the model that reads it")
        tokens = torch.tensor(image.tokens, device=device or self.device)
        return (tokens.view(torch.bfloat16) if tokens.dtype == torch.uint16 else tokens).to(self.dtype)

    @staticmethod
    def to_embedding(tokens: Tensor, rows: int, columns: int) -> Embedding:
        tokens = tokens.view(torch.uint16) if tokens.dtype == torch.bfloat16 else tokens.float()
        return Embedding(tokens.cpu().numpy(), rows, columns)
