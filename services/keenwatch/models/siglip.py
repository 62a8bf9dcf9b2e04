"""SigLIP: how well a picture matches each of a fixed list of phrases."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import linear, normalize, scaled_dot_product_attention
from transformers import AutoImageProcessor, SiglipVisionModel

from keenwatch.core.methods.boxes import PARTS, WHOLE
from keenwatch.core.priorities import Priority
from keenwatch.models.compiled import Shape, Traceable
from keenwatch.models.engine import Matched
from keenwatch.models.memory import explain_exhaustion
from keenwatch.models.phrase_cache import remembered
from keenwatch.models.scheduler import SHARED
from keenwatch.models.siglip_text import PhraseEmbeddings, TextTower

_SCALE = 100.0  # From a cosine to a logit. A calibration takes out whatever the model's own differs by.
_WINDOWS_A_BATCH = {"cuda": 32, "cpu": 2}  # From any streams. On a CPU, a longer step only holds up more urgent work.


class Siglip:
    def __init__(
        self,
        folder: Path,
        phrases: Sequence[str],
        device: torch.device,
        dtype: torch.dtype,
        *,
        words_in_int8: bool = False,
    ) -> None:
        self._phrases = remembered(folder, phrases, lambda: TextTower(folder).embed(phrases)).to(device)
        self._embeddings = PhraseEmbeddings(folder, phrases, self._phrases, in_int8=words_in_int8)
        self._processor: Any = AutoImageProcessor.from_pretrained(folder)
        self.tower: Any = _Tower(SiglipVisionModel.from_pretrained(folder, dtype=dtype)).to(device)

    async def match(self, pictures: Sequence[NDArray[np.uint8]], priority: Priority) -> Matched:
        return await SHARED.run(priority, self._match, pictures, _WINDOWS_A_BATCH[self._phrases.device.type])

    async def embed(self, phrases: Sequence[str], priority: Priority) -> NDArray[np.float32]:
        return np.array([await self._embeddings.of(phrase, priority) for phrase in phrases])

    async def embed_queries(self, queries: Sequence[str], priority: Priority) -> NDArray[np.float32]:
        return await self._embeddings.of_queries(queries, priority)

    def _match(self, windows: list[Sequence[NDArray[np.uint8]]]) -> list[Matched]:
        with explain_exhaustion(), torch.inference_mode():
            copies = [picture.copy() for pictures in windows for picture in pictures]
            pixels = self._processor(copies, input_data_format="channels_last", return_tensors="pt")["pixel_values"]
            vectors = normalize(self.tower(pixels)[0].float(), dim=-1)
            logits = _SCALE * vectors @ self._phrases.T
            sizes = [*map(len, windows)]
            return [
                Matched(*(rows.cpu().numpy() for rows in (scores[:, 0], each[:, 0], scores[0, 1:], each[0, 1:])))
                for scores, each in zip(logits.split(sizes), vectors.split(sizes), strict=True)
            ]


class _Tower(Traceable):
    is_by_row = True

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, model.use_head = model.requires_grad_(False), False
        self.masks = nn.Buffer(_masks(math.isqrt(model.embeddings.num_patches)))

    def inputs(self) -> list[tuple[Tensor, Shape]]:
        picture = (1, 3, self.model.config.image_size, self.model.config.image_size)
        return [(torch.zeros(picture), picture)]

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        """The model's own pooling, over the whole picture and then over each part. The parts cost almost nothing."""
        head, attention = self.model.head, self.model.head.attention
        patches = self.model(pixels.to(head.probe)).last_hidden_state
        query, keys, values = (
            linear(inputs, weight, bias).unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)
            for inputs, weight, bias in zip(
                (head.probe, patches, patches),
                attention.in_proj_weight.chunk(3),
                attention.in_proj_bias.chunk(3),
                strict=True,
            )
        )
        queries = query.expand(patches.shape[0], -1, len(self.masks), -1)
        pooled = scaled_dot_product_attention(queries, keys, values, self.masks).transpose(1, 2).flatten(2)
        pooled = attention.out_proj(pooled)
        return (pooled + head.mlp(head.layernorm(pooled)),)


def _masks(side: int) -> Tensor:
    """Which of `side` x `side` patches lie in the whole picture, and in each of its parts."""
    centres = (torch.arange(side) + 0.5) / side
    inside = [
        ((part.y1 <= centres) & (centres <= part.y2))[:, None] & (part.x1 <= centres) & (centres <= part.x2)
        for part in (WHOLE, *PARTS)
    ]
    return torch.stack(inside).flatten(1)
