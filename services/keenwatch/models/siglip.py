"""SigLIP: how well a picture matches each of a fixed list of phrases."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import cached_assets_path
from numpy.typing import NDArray
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoImageProcessor, AutoTokenizer, SiglipTextModel, SiglipVisionModel

from keenwatch.core.priorities import Priority
from keenwatch.models.engine import Matched
from keenwatch.models.memory import explain_exhaustion
from keenwatch.models.scheduler import SHARED

_SCALE = 100.0  # From a cosine to a logit. A calibration takes out whatever the model's own differs by.
_PHRASES_A_BATCH = 16
_WINDOWS_A_BATCH = {"cuda": 32, "cpu": 2}  # From any streams. On a CPU, a longer step only holds up more urgent work.


class Siglip:
    def __init__(self, folder: Path, phrases: Sequence[str], device: torch.device, dtype: torch.dtype) -> None:
        self._phrases = _remembered(folder, phrases).to(device)
        self._processor: Any = AutoImageProcessor.from_pretrained(folder)
        self.tower: Any = SiglipVisionModel.from_pretrained(folder, dtype=dtype)
        self.tower.requires_grad_(False).to(device)

    async def match(self, pictures: Sequence[NDArray[np.uint8]], priority: Priority) -> Matched:
        return await SHARED.run(priority, self._match, pictures, _WINDOWS_A_BATCH[self.tower.device.type])

    def _match(self, windows: list[Sequence[NDArray[np.uint8]]]) -> list[Matched]:
        with explain_exhaustion(), torch.inference_mode():
            copies = [picture.copy() for pictures in windows for picture in pictures]
            pixels = self._processor(copies, input_data_format="channels_last", return_tensors="pt")["pixel_values"]
            vectors = normalize(self.tower(pixels.to(self.tower.device, self.tower.dtype)).pooler_output.float())
            return [
                Matched((_SCALE * each @ self._phrases.T).cpu().numpy(), each.cpu().numpy())
                for each in vectors.split([*map(len, windows)])
            ]


def _remembered(folder: Path, phrases: Sequence[str]) -> Tensor:
    """The phrases' embeddings take seconds and a second tower to compute, so they are kept beside the hub's cache."""
    files = [(str(file.resolve()), file.stat().st_mtime_ns) for file in sorted(folder.glob("*.safetensors"))]
    name = hashlib.sha256(repr((files, list(phrases))).encode()).hexdigest()
    with suppress(OSError):
        return load_file(cached_assets_path("keenwatch", "phrases") / name)["phrases"]
    embeddings = _embed(folder, phrases)
    with suppress(OSError):  # A cache that is read-only costs only time.
        draft = cached_assets_path("keenwatch", "phrases") / f"{name}.{os.getpid()}"
        draft.write_bytes(save({"phrases": embeddings}))
        draft.replace(draft.with_name(name))
    return embeddings


@torch.no_grad()
def _embed(folder: Path, phrases: Sequence[str]) -> Tensor:
    model: Any = SiglipTextModel.from_pretrained(folder, dtype=torch.float32)
    # As it was trained: in lower case, padded to its full length, with the padding attended to.
    tokens = AutoTokenizer.from_pretrained(folder)(
        [phrase.lower() for phrase in phrases],
        padding="max_length",
        truncation=True,
        max_length=model.config.max_position_embeddings,
        return_tensors="pt",
    )["input_ids"]
    return normalize(torch.cat([model(batch).pooler_output for batch in tokens.split(_PHRASES_A_BATCH)]))
