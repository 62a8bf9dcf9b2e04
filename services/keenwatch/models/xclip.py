"""X-CLIP: how well a short run of pictures, seen together, matches each of a fixed list of phrases."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoImageProcessor, AutoTokenizer, XCLIPModel

from keenwatch.core.priorities import Priority
from keenwatch.models.compiled import Shape, Traceable
from keenwatch.models.engine import Matched
from keenwatch.models.memory import explain_exhaustion
from keenwatch.models.phrase_cache import remembered
from keenwatch.models.scheduler import SHARED

_SCALE = 100.0  # From a cosine to a logit, as for SigLIP.
_CLIPS_A_BATCH = {"cuda": 16, "cpu": 1}


class XClip:
    def __init__(self, folder: Path, phrases: Sequence[str], device: torch.device, dtype: torch.dtype) -> None:
        self._processor: Any = AutoImageProcessor.from_pretrained(folder)
        model: Any = XCLIPModel.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
        self._phrases = remembered(folder, phrases, partial(_embed, model, folder, phrases)).to(device, dtype)
        del model.text_model
        self._frames = model.config.vision_config.num_frames
        self.tower: Any = _Tower(model).to(device, dtype)

    async def match(self, pictures: Sequence[NDArray[np.uint8]], priority: Priority) -> Matched:
        """One row for them all. Pictures are repeated or skipped, to make as many as the model was trained on."""
        return await SHARED.run(priority, self._match, pictures, _CLIPS_A_BATCH[self._phrases.device.type])

    def _match(self, clips: list[Sequence[NDArray[np.uint8]]]) -> list[Matched]:
        with explain_exhaustion(), torch.inference_mode():
            chosen = [clip[round(i)].copy() for clip in clips for i in np.linspace(0, len(clip) - 1, self._frames)]
            pixels = self._processor(chosen, input_data_format="channels_last", return_tensors="pt")["pixel_values"]
            seen = self.tower(pixels.flatten(0, -4).to(self._phrases), self._phrases.expand(len(clips), -1, -1))
            vectors, phrases = (normalize(each.float(), dim=-1) for each in seen)
            logits = _SCALE * torch.einsum("cd,cpd->cp", vectors, phrases)
            return [Matched(logits[[i]].cpu().numpy(), vectors[[i]].cpu().numpy()) for i in range(len(clips))]


def _embed(model: Any, folder: Path, phrases: Sequence[str]) -> Tensor:
    tokens = AutoTokenizer.from_pretrained(folder)([*phrases], padding=True, truncation=True, return_tensors="pt")
    embeddings: Tensor = model.text_projection(model.text_model(**tokens).pooler_output)
    return embeddings


class _Tower(Traceable):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def inputs(self) -> list[tuple[Tensor, Shape]]:
        vision, width = self.model.config.vision_config, self.model.config.projection_dim
        clip = (vision.num_frames, 3, vision.image_size, vision.image_size)
        return [(torch.zeros(clip), clip), (torch.zeros(1, 3, width), (1, -1, width))]

    def forward(self, pixels: Tensor, phrases: Tensor) -> tuple[Tensor, Tensor]:
        """Each clip's embedding, and the phrases' as the model rewords them in the light of what that clip shows."""
        model, frames = self.model, self.model.config.vision_config.num_frames
        seen = model.vision_model(pixels)
        by_frame = model.visual_projection(seen.pooler_output).unflatten(0, (-1, frames))
        patches = model.prompts_visual_layernorm(seen.last_hidden_state[:, 1:]) @ model.prompts_visual_projection
        reworded = phrases + model.prompts_generator(phrases, patches.unflatten(0, (-1, frames)).mean(1))
        return model.mit(by_frame).pooler_output, reworded
