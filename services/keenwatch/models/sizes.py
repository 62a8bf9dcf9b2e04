"""How much memory a model needs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from keenwatch.core.precision import Precision
from keenwatch.models.cards import Card
from keenwatch.models.engine import Part
from keenwatch.models.placement import Load

LEAST_WORKING_BYTES = 0.5e9
_WORKING_SHARE = 0.08  # Of a language model's weights: room for a few windows, or for one long prompt.
_VLLM_WORKING_BYTES = 2e9  # Its CUDA graphs and its cache.


@dataclass(frozen=True)
class ModelSize:
    """In parameters."""

    vision: float
    layers: float
    vocabulary: float
    """The language model's embeddings and head."""

    @classmethod
    def of(cls, model: Any) -> "ModelSize":
        """`model` may be on the meta device."""
        ends = {
            id(p): p for end in (model.get_input_embeddings(), model.get_output_embeddings()) for p in end.parameters()
        }
        layers = sum(p.numel() for p in model.get_decoder().parameters() if id(p) not in ends)
        vocabulary = sum(p.numel() for p in ends.values())
        return cls(model.num_parameters() - layers - vocabulary, layers, vocabulary)

    def weight_bytes(self, part: Part, precision: Precision) -> float:
        """int8 weights are loaded as float32 first."""
        each = 2 if precision in ("bfloat16", "fp8") else 4
        if part == "vision":
            return self.vision * each
        return self.layers * (1 if precision == "fp8" else each) + self.vocabulary * each


def precision_on(cards: Sequence[Card], asked: Precision) -> Precision:
    if asked == "auto":
        return "bfloat16" if all(card.has_bfloat16 for card in cards) else "float32"
    return "float32" if asked == "int8" else asked


def engine_loads(
    name: str,
    size: ModelSize,
    parts: Collection[Part],
    cards: Sequence[Card],
    precision: Precision,
    engine: str,
    tensor_parallel: int,
) -> list[Load]:
    """Of one engine that holds these parts of the model."""
    precision, loads = precision_on(cards, precision), []
    if "language" in parts:
        weight_bytes = size.weight_bytes("language", precision)
        working_bytes = _VLLM_WORKING_BYTES if engine == "vllm" else _WORKING_SHARE * weight_bytes
        loads.append(Load((name, "language"), weight_bytes, max(working_bytes, LEAST_WORKING_BYTES), tensor_parallel))
    if "vision" in parts and size.vision:
        beside = loads[0].key if loads else None
        loads.append(Load((name, "vision"), size.weight_bytes("vision", precision), LEAST_WORKING_BYTES, beside=beside))
    return loads
