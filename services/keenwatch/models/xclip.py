"""X-CLIP: how well a short run of pictures, seen together, matches each of a fixed list of phrases."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize, one_hot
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
            picks = [torch.linspace(0, len(clip) - 1, self._frames).round().long() for clip in clips]
            distinct = [pick.unique(return_inverse=True) for pick in picks]
            chosen = [clip[i].copy() for clip, (indices, _) in zip(clips, distinct, strict=True) for i in indices]
            pixels = self._processor(chosen, input_data_format="channels_last", return_tensors="pt")["pixel_values"]
            shown = torch.block_diag(*(one_hot(places) for _, places in distinct))
            inputs = pixels.flatten(0, -4), shown, self._phrases.expand(len(clips), -1, -1)
            seen = self.tower(*(each.to(self._phrases) for each in inputs))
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
        frames, picture = vision.num_frames, (3, vision.image_size, vision.image_size)
        return [
            (torch.zeros(frames, *picture), (-1, *picture)),
            (torch.eye(frames), (frames, -1)),
            (torch.zeros(1, 3, width), (1, -1, width)),
        ]

    def forward(self, pixels: Tensor, shown: Tensor, phrases: Tensor) -> tuple[Tensor, Tensor]:
        """Each clip's embedding, and the phrases' as the model rewords them in the light of what that clip shows.

        `shown` has a row for each frame of each clip, with a 1 for the picture that the frame shows.
        """
        model, tokens = self.model, self._see(pixels, shown)
        by_picture = model.visual_projection(model.vision_model.post_layernorm(tokens[:, 0]))
        patches = model.prompts_visual_layernorm(tokens[:, 1:]) @ model.prompts_visual_projection
        scene = self._by_frame(patches.flatten(1), shown).mean(1).unflatten(1, patches.shape[1:])
        reworded = phrases + model.prompts_generator(phrases, scene)
        return model.mit(self._by_frame(by_picture, shown)).pooler_output, reworded

    def _see(self, pixels: Tensor, shown: Tensor) -> Tensor:
        """The model's own layers, once for a picture that several frames show. Frames meet only in the messages."""
        vision, frames_of = self.model.vision_model, (shown / shown.sum(0)).T
        tokens: Tensor = vision.pre_layernorm(vision.embeddings(pixels))
        for layer in vision.encoder.layers:
            messages = self._by_frame(layer.message_fc(tokens[:, 0]), shown)
            messages = messages + layer.message_attn(layer.message_ln(messages))[0]
            with_message = torch.cat([tokens, (frames_of @ messages.flatten(0, 1))[:, None]], 1)
            tokens = tokens + layer.self_attn(layer.layer_norm1(with_message))[0][:, :-1]
            tokens = tokens + layer.mlp(layer.layer_norm2(tokens))
        return tokens

    def _by_frame(self, by_picture: Tensor, shown: Tensor) -> Tensor:
        return torch.unflatten(shown @ by_picture, 0, (-1, self.model.config.vision_config.num_frames))
