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


class TransformersDetector:
    def __init__(self, folder: Path, pixels: int | None, device: torch.device, dtype: torch.dtype) -> None:
        self._pixels = pixels
        self._processor: Any = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        self._model: Any = AutoModelForObjectDetection.from_pretrained(folder, trust_remote_code=False)
        self._model.requires_grad_(False).to(device, dtype, memory_format=torch.channels_last)
        self.classes = [name.lower() for _, name in sorted(self._model.config.id2label.items())]

    async def detect(self, picture: NDArray[np.uint8], priority: Priority) -> Detected:
        return await SHARED.run(priority, self._detect, picture)

    def _detect(self, pictures: Sequence[NDArray[np.uint8]]) -> list[Detected]:
        (picture,) = pictures
        with explain_exhaustion(), torch.inference_mode():
            pixels = self._processor(
                [np.array(picture)], input_data_format="channels_last", return_tensors="pt", **self._size(picture)
            )["pixel_values"]
            found = self._model(pixels.to(self._model.device, self._model.dtype, memory_format=torch.channels_last))
            logits, (centres, sides) = found.logits[0].float(), found.pred_boxes[0].float().chunk(2, 1)
            # A model with one more logit, for "nothing", chooses among its classes. The others rate each alone.
            is_exclusive = logits.shape[1] > len(self.classes)
            chances = logits.softmax(1)[:, :-1] if is_exclusive else logits.sigmoid()
            corners = torch.cat([centres - sides / 2, centres + sides / 2], 1).clamp(0, 1)
            return [Detected(corners.cpu().numpy(), chances.cpu().numpy(), is_exclusive)]

    def _size(self, picture: NDArray[np.uint8]) -> dict[str, Any]:
        if self._pixels is None:
            return {}
        scale = math.sqrt(self._pixels / math.prod(picture.shape[:2]))
        height, width = (max(1, round(side * scale / _STRIDE)) * _STRIDE for side in picture.shape[:2])
        return {"size": {"height": height, "width": width}}
