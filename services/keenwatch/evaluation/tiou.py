"""TIoU: how well boxes match annotated ones, beside two boxes that never look at the picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

Corners = tuple[float, float, float, float]  # x1, y1, x2, y2, from 0 to 1

_MIN_CONFIDENCE = 0.5
_CENTRE: Corners = (0.25, 0.25, 0.75, 0.75)
_WHOLE_FRAME: Corners = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class LocatedFrame:
    truth: Corners
    predicted: Corners | None = None
    confidence: float = 0.0

    @property
    def overlap(self) -> float:
        if self.predicted is None or self.confidence < _MIN_CONFIDENCE:
            return 0.0
        return iou(self.truth, self.predicted)


def iou(a: Corners, b: Corners) -> float:
    shared = _area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))
    return shared / (_area(a) + _area(b) - shared) if shared else 0.0


def measure_tiou(frames: Sequence[LocatedFrame]) -> dict[str, float]:
    return {
        "tiou": fmean(frame.overlap for frame in frames),
        "tiou_centre_box": fmean(iou(frame.truth, _CENTRE) for frame in frames),
        "tiou_whole_frame": fmean(iou(frame.truth, _WHOLE_FRAME) for frame in frames),
    }


def _area(box: Corners) -> float:
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])
