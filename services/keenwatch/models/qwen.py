"""Qwen2.5-VL, Qwen3-VL and Qwen3.5: a picture keeps its shape, and positions run over time, rows and columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate, pad
from transformers import AutoModelForImageTextToText, AutoProcessor

from keenwatch.core.methods.grounding import aligned
from keenwatch.models.engine import Embedding
from keenwatch.models.family import Family, Span


class Qwen(Family):
    loader = AutoModelForImageTextToText
    box_units = "thousandths"

    def __init__(self, name: str, model: Any) -> None:
        super().__init__(name, model)
        self._processor: Any = AutoProcessor.from_pretrained(name)
        self._image_token = model.config.image_token_id
        self._merge: int = model.config.vision_config.spatial_merge_size
        self.vision = model.model.visual
        self.cell_pixels = model.config.vision_config.patch_size * self._merge

    def render(self, images: int, text: str) -> str:
        turn = [{"role": "user", "content": [*[{"type": "image"}] * images, {"type": "text", "text": text}]}]
        return str(self._processor.apply_chat_template(turn, add_generation_prompt=True, enable_thinking=False))

    def encode_all(self, pictures: Sequence[NDArray[np.uint8]]) -> list[Embedding]:
        # The processor's own resizing would enlarge a small picture to a minimum area.
        inputs = self._processor.image_processor(
            [self._aligned(picture) for picture in pictures],
            do_resize=False,
            input_data_format="channels_first",
            device=self.device,
            return_tensors="pt",
        )
        patches, grids = inputs["pixel_values"].to(self.device, self.dtype), inputs["image_grid_thw"]
        tokens = self.image_tokens(self.vision(patches, grid_thw=grids.to(self.device)))
        cells = grids[:, 1:] // self._merge
        parts = zip(tokens.split(cells.prod(1).tolist()), cells.tolist(), strict=True)
        return [self.to_embedding(part.clone(), rows, columns) for part, (rows, columns) in parts]

    def _aligned(self, picture: NDArray[np.uint8]) -> Tensor:
        size = [aligned(side, self.cell_pixels) for side in picture.shape[:2]]
        pixels = torch.from_numpy(picture.copy()).permute(2, 0, 1)
        return interpolate(pixels[None], size, mode="bicubic", antialias=True)[0]

    def image_tokens(self, output: Any) -> Tensor:
        tokens: Tensor = output.pooler_output
        return tokens

    def patch_grid(self, image: Embedding) -> tuple[int, int, int]:
        return 1, image.rows * self._merge, image.columns * self._merge

    def opening(self, images: Sequence[Embedding]) -> Span:
        tokens = self.chat.opening(len(images))
        places = [index for index, token in enumerate(tokens) if token == self._image_token]
        spans, start, position = [], 0, 0
        for place, image in zip([*places, len(tokens)], [*images, None], strict=True):
            spans.append(self.text(tokens[start:place], range(position, position + place - start)))
            start, position = place + 1, position + place - start
            if image:
                cells = torch.tensor(np.indices((1, image.rows, image.columns)), device=self.device).flatten(1)
                spans.append(Span(self.to_tensor(image), position + cells))
                position += max(image.rows, image.columns)
        return Span.join(spans)

    def text(self, tokens: Sequence[int], positions: Sequence[int]) -> Span:
        span = super().text(tokens, positions)
        return Span(span.embeds, span.positions.expand(3, -1))


class Qwen25Vl(Qwen):
    box_units = "pixels"


class Qwen3Vl(Qwen):
    """Inner levels of the vision tower feed the first language layers. They travel joined on the tokens' last axis."""

    def __init__(self, name: str, model: Any) -> None:
        super().__init__(name, model)
        self.image_width *= 1 + len(model.config.vision_config.deepstack_visual_indexes)

    def image_tokens(self, output: Any) -> Tensor:
        return torch.cat([output.pooler_output, *output.deepstack_features], -1)

    def text(self, tokens: Sequence[int], positions: Sequence[int]) -> Span:
        """Levels are added to the hidden state, so text has zeros for them."""
        span = super().text(tokens, positions)
        return Span(pad(span.embeds, (0, self.image_width - self.config.hidden_size)), span.positions)

    def language_inputs(self, embeds: Tensor) -> dict[str, Any]:
        tokens, *levels = embeds.flatten(0, 1).chunk(self.image_width // self.config.hidden_size, -1)
        return {
            "inputs_embeds": tokens.unflatten(0, embeds.shape[:2]).contiguous(),
            "visual_pos_masks": embeds.new_ones(embeds.shape[:2], dtype=torch.bool),
            "deepstack_visual_embeds": levels,
        }
