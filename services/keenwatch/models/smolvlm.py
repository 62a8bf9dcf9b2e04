"""SmolVLM2: each picture is squared to one tile, which becomes an 8 x 8 grid of tokens."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

from keenwatch.models.compiled import Shape, Traceable
from keenwatch.models.engine import Embedding
from keenwatch.models.family import Family, Span


class SmolVlm(Family):
    loader = AutoModelForImageTextToText
    is_small = True

    def __init__(self, name: str, model: Any) -> None:
        super().__init__(name, model)
        self._processor: Any = AutoProcessor.from_pretrained(name)
        self._image_token = model.config.image_token_id
        self.vision = _Tower(model.model)
        self.cell_pixels = model.config.vision_config.patch_size * model.config.scale_factor

    def render(self, images: int, text: str) -> str:
        turn = [{"role": "user", "content": [*[{"type": "image"}] * images, {"type": "text", "text": text}]}]
        rendered = self._processor.apply_chat_template(turn, add_generation_prompt=True)
        image, fence = self._processor.image_token, self._processor.fake_image_token
        return str(rendered.replace(image, f"{fence}{self._processor.global_image_token}{image}{fence}"))

    def encode_all(self, pictures: Sequence[NDArray[np.uint8]]) -> list[Embedding]:
        pixels = self._processor.image_processor(
            [[picture.copy() for picture in pictures]],
            do_image_splitting=False,
            do_resize=False,  # It would enlarge the picture to four tiles a side before shrinking it to one.
            input_data_format="channels_last",
            return_tensors="pt",
        )["pixel_values"][0]
        (batch,) = self.vision(pixels)
        side = math.isqrt(batch.shape[1])
        return [self.to_embedding(tokens.to(self.dtype, copy=True), side, side) for tokens in batch]

    def opening(self, images: Sequence[Embedding]) -> Span:
        tokens, remaining = self.chat.opening(len(images)), iter(images)
        rows = self.text(tokens, range(len(tokens))).embeds.split(1)
        embeds = torch.cat(
            [
                self.to_tensor(next(remaining)) if t == self._image_token else r
                for t, r in zip(tokens, rows, strict=True)
            ]
        )
        return Span(embeds, torch.arange(len(embeds), device=self.device))


class _Tower(Traceable):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.tower, self.connector = model.vision_model, model.connector

    def inputs(self) -> list[tuple[Tensor, Shape]]:
        picture = (1, 3, self.tower.config.image_size, self.tower.config.image_size)
        return [(torch.zeros(picture), picture)]

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (self.connector(self.tower(pixels.to(self.tower.device, self.tower.dtype)).last_hidden_state),)
