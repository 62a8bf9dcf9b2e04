"""The box that a grounding model is asked for, and its answer as fractions of the picture."""

import json
import math

from keenwatch.core.methods.boxes import Box

# Every value is bounded, so that an answer ends within 48 tokens even when each digit is a token, as Qwen's are.
BOX_SCHEMA = json.dumps(
    {
        "type": "object",
        "properties": {
            "bbox_2d": {
                "type": "array",
                "items": {"type": "integer", "minimum": 0, "maximum": 9999},
                "minItems": 4,
                "maxItems": 4,
            },
            "confidence": {"enum": [step / 100 for step in range(101)]},
        },
        "required": ["bbox_2d", "confidence"],
        "additionalProperties": False,
    }
)


def aligned(side: int, cell_pixels: int) -> int:
    """A picture's side in whole cells. Only one that is shorter than a cell is enlarged."""
    return max(1, side // cell_pixels) * cell_pixels


def box_extent(box_units: str, shape: tuple[int, ...], cell_pixels: int) -> tuple[float, float]:
    """The width and height of a picture of this shape, in the model's own coordinates."""
    if box_units == "pixels":
        return float(aligned(shape[1], cell_pixels)), float(aligned(shape[0], cell_pixels))
    if box_units == "thousandths":
        return 1000.0, 1000.0
    raise ValueError(f"unknown box units: {box_units}")


def parse_box(answer: str, time_s: float, width: float, height: float) -> Box | None:
    """The first JSON object of the answer as a box; None when it is no box or has no area inside the picture."""
    try:
        fields, _ = json.JSONDecoder(parse_int=float).raw_decode(answer, answer.index("{"))
        x1, y1, x2, y2 = fields["bbox_2d"]
        confidence = fields["confidence"]
    except (ValueError, KeyError, TypeError):
        return None
    if not all(isinstance(value, float) and math.isfinite(value) for value in (x1, y1, x2, y2, confidence)):
        return None
    left, right = sorted(_clamp(x / width) for x in (x1, x2))
    top, bottom = sorted(_clamp(y / height) for y in (y1, y2))
    return Box(time_s, left, top, right, bottom, _clamp(confidence)) if left < right and top < bottom else None


def _clamp(fraction: float) -> float:
    return min(max(fraction, 0.0), 1.0)
