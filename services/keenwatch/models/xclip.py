"""X-CLIP: how well a short run of pictures, seen together, matches each of a fixed list of phrases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoImageProcessor, AutoTokenizer, XCLIPModel

from keenwatch.core.priorities import Priority
from keenwatch.models.engine import Matched
from keenwatch.models.memory import explain_exhaustion
from keenwatch.models.phrase_cache import remembered
from keenwatch.models.scheduler import SHARED

_SCALE = 100.0  # From a cosine to a logit, as for SigLIP.
_CLIPS_A_BATCH = {"cuda": 16, "cpu": 1}


class XClip:
    def __init__(self, folder: Path, phrases: Sequence[str], device: torch.device, dtype: torch.dtype) -> None:
        self._processor: Any = AutoImageProcessor.from_pretrained(folder)
        self.model: Any = XCLIPModel.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
        self._phrases = remembered(folder, phrases, lambda: self._embed(folder, phrases)).to(device, dtype)
        del self.model.text_model
        self.model.to(device, dtype)
        self.layers = self.model.vision_model.encoder

    def _embed(self, folder: Path, phrases: Sequence[str]) -> Tensor:
        tokens = AutoTokenizer.from_pretrained(folder)([*phrases], padding=True, truncation=True, return_tensors="pt")
        embeddings: Tensor = self.model.text_projection(self.model.text_model(**tokens).pooler_output)
        return embeddings

    async def match(self, pictures: Sequence[NDArray[np.uint8]], priority: Priority) -> Matched:
        """One row for them all. Pictures are repeated or skipped, to make as many as the model was trained on."""
        return await SHARED.run(priority, self._match, pictures, _CLIPS_A_BATCH[self._phrases.device.type])

    def _match(self, clips: list[Sequence[NDArray[np.uint8]]]) -> list[Matched]:
        model, frames = self.model, self.model.config.vision_config.num_frames
        with explain_exhaustion(), torch.inference_mode():
            chosen = [clip[round(i)].copy() for clip in clips for i in np.linspace(0, len(clip) - 1, frames)]
            pixels = self._processor(chosen, input_data_format="channels_last", return_tensors="pt")["pixel_values"]
            seen = model.vision_model(pixels.flatten(0, -4).to(self._phrases))
            by_frame = model.visual_projection(seen.pooler_output).unflatten(0, (-1, frames))
            vectors = normalize(model.mit(by_frame).pooler_output.float())

            # The model rewords each phrase in the light of what the clip shows.
            patches = model.prompts_visual_layernorm(seen.last_hidden_state[:, 1:]) @ model.prompts_visual_projection
            phrases = self._phrases.expand(len(clips), -1, -1)
            phrases = phrases + model.prompts_generator(phrases, patches.unflatten(0, (-1, frames)).mean(1))
            logits = _SCALE * torch.einsum("cd,cpd->cp", vectors, normalize(phrases.float(), dim=-1))
            return [Matched(logits[[i]].cpu().numpy(), vectors[[i]].cpu().numpy()) for i in range(len(clips))]
