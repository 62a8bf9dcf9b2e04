"""An object detector from transformers, such as DETR or RT-DETR."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from keenwatch.core.priorities import Priority
from keenwatch.models.engine import Detected
from keenwatch.models.memory import explain_exhaustion
from keenwatch.models.scheduler import SHARED

_STRIDE = 32
_PICTURES_A_BATCH = {"cuda": 8, "cpu": 1}


class TransformersDetector:
    def __init__(self, folder: Path, pixels: int | None, device: torch.device, dtype: torch.dtype) -> None:
        self._pixels = pixels
        self._processor: Any = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        self._model: Any = AutoModelForObjectDetection.from_pretrained(folder, trust_remote_code=False)
        self._model.requires_grad_(False).to(device, dtype, memory_format=torch.channels_last)
        self.classes = [name.lower() for _, name in sorted(self._model.config.id2label.items())]

    async def detect(self, picture: NDArray[np.uint8], priority: Priority) -> Detected:
        return await SHARED.run(priority, self._detect, picture, _PICTURES_A_BATCH[self._model.device.type])

    def _detect(self, pictures: Sequence[NDArray[np.uint8]]) -> list[Detected]:
        """Pictures of one shape go together. Padding the others would move their boxes."""
        found: dict[int, Detected] = {}
        for shape in {picture.shape for picture in pictures}:
            alike = {index: picture for index, picture in enumerate(pictures) if picture.shape == shape}
            found |= zip(alike, self._detect_alike([*alike.values()]), strict=True)
        return [found[index] for index in range(len(pictures))]

    def _detect_alike(self, pictures: Sequence[NDArray[np.uint8]]) -> list[Detected]:
        with explain_exhaustion(), torch.inference_mode():
            copies, size = [*map(np.array, pictures)], self._size(pictures[0])
            pixels = self._processor(copies, input_data_format="channels_last", return_tensors="pt", **size)
            inputs = pixels["pixel_values"].to(self._model.device, self._model.dtype, memory_format=torch.channels_last)
            found = self._model(inputs)
            logits, (centres, sides) = found.logits.float(), found.pred_boxes.float().chunk(2, -1)
            # A model with one more logit, for "nothing", chooses among its classes. The others rate each alone.
            is_exclusive = logits.shape[-1] > len(self.classes)
            chances = logits.softmax(-1)[..., :-1] if is_exclusive else logits.sigmoid()
            corners = torch.cat([centres - sides / 2, centres + sides / 2], -1).clamp(0, 1)
            return [
                Detected(*rows, is_exclusive) for rows in zip(corners.cpu().numpy(), chances.cpu().numpy(), strict=True)
            ]

    def _size(self, picture: NDArray[np.uint8]) -> dict[str, Any]:
        if self._pixels is None:
            return {}
        scale = math.sqrt(self._pixels / math.prod(picture.shape[:2]))
        height, width = (max(1, round(side * scale / _STRIDE)) * _STRIDE for side in picture.shape[:2])
        return {"size": {"height": height, "width": width}}
