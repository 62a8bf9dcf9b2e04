"""Linear layers in 8-bit integers, for x86 CPUs that have no bfloat16. Needs no calibration data."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import GELUTanh

_BLOCK = 64
_WEIGHT_LEVELS = 63  # Without VNNI, products are summed in pairs into 16 bits, which full 8-bit weights would overflow.
_ZERO = 128
_TOKENS_A_PIECE = 256
_SINK_TOKENS = 8  # Everything attends to these, so an error in them would move every answer.


@cache
def _rotation() -> Tensor:
    """An orthonormal Hadamard matrix."""
    matrix = torch.ones(1, 1)
    while len(matrix) < _BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    signs = torch.randint(2, (_BLOCK, 1), generator=torch.Generator().manual_seed(0)) * 2 - 1
    return (matrix * signs).div(_BLOCK**0.5)


def _rotated(rows: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """The rows with their outliers spread over blocks of channels, and the step that fits each into `levels`.

    Inputs and weights get the same rotation, so their product is unchanged.
    """
    rows = (rows.reshape(-1, _BLOCK) @ _rotation()).view(-1, rows.shape[-1])
    peak = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    return rows, peak.clamp_(min=1e-12) / levels


class _Quantizer:
    """Remembers its last input, since a layer's query, key and value projections all take the same one."""

    def __init__(self) -> None:
        self._last: tuple[Tensor, Tensor, Tensor] | None = None

    def __call__(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        if self._last is None or self._last[0] is not inputs:
            rows, step = _rotated(inputs, _ZERO - 1)
            shifted = torch.addcdiv(torch.tensor(_ZERO + 0.5), rows, step, out=rows)
            self._last = inputs, shifted.to(torch.int16).to(torch.uint8), step  # Twice as fast as one cast.
        return self._last[1:]


class _Int8Linear(nn.Module):
    """Each token has its own scale, so that a result never depends on what else is in the batch."""

    def __init__(self, linear: nn.Linear, quantizer: _Quantizer) -> None:
        super().__init__()
        weight, step = _rotated(linear.weight, _WEIGHT_LEVELS)
        self._weight = torch.ops.onednn.qlinear_prepack(weight.div_(step).round_().to(torch.int8), None)
        self._steps = step[:, 0]
        self._zeros = torch.zeros(len(step), dtype=torch.int64)
        self._bias = torch.zeros(len(step)) if linear.bias is None else linear.bias.clone()
        self._quantizer = quantizer

    def forward(self, inputs: Tensor) -> Tensor:
        levels, step = self._quantizer(inputs)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, self._weight, self._steps, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, product, step, out=product).view(*inputs.shape[:-1], -1)


class _InPieces(nn.Module):
    """A feed-forward block on a few tokens at a time, so that its wide activations stay in the processor's cache."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([self.block(piece) for piece in inputs.split(_TOKENS_A_PIECE, -2)], -2)


def quantize(tower: nn.Module) -> None:
    quantizer = _Quantizer()
    for parent in list(tower.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear) and child.in_features % _BLOCK == 0:
                setattr(parent, name, _Int8Linear(child, quantizer))
            elif name == "mlp":
                setattr(parent, name, _InPieces(child))
            elif isinstance(child, GELUTanh):
                setattr(parent, name, nn.GELU())  # Four times as fast, and far nearer to it than int8's own error.


class _AfterTheSink(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.exact, self.rough = block, copy.deepcopy(block, {id(weight): weight for weight in block.parameters()})
        quantize(self.rough)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([self.exact(inputs[:, :_SINK_TOKENS]), self.rough(inputs[:, _SINK_TOKENS:])], 1)


class RoughPrefill:
    """A language model's feed-forward blocks in int8, for a long run of pictures only.

    Over hundreds of their tokens the errors cancel. In a question's few tokens they would not.
    """

    def __init__(self, language: Any) -> None:
        self._layers = language.layers
        self._exact = [layer.mlp for layer in self._layers]

    @cached_property
    def _rough(self) -> list[nn.Module]:
        """Made when first needed, since short windows never need them."""
        return [*map(_AfterTheSink, self._exact)]

    @contextmanager
    def __call__(self) -> Iterator[None]:
        self._use(self._rough)
        try:
            yield
        finally:
            self._use(self._exact)

    def _use(self, blocks: list[nn.Module]) -> None:
        for layer, block in zip(self._layers, blocks, strict=True):
            layer.mlp = block
