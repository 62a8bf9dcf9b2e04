"""Join and split transformers' caches by row, whatever their layers hold: keys and values, or recurrent state."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import Cache


def join_rows(caches: Sequence[Cache]) -> Cache:
    """A copy, so running it leaves `caches` as they were. All must have seen equally many tokens."""
    return _rebuilt(caches, torch.cat)


def take_row(cache: Cache, row: int) -> Cache:
    return _rebuilt([cache], lambda tensors: tensors[0][row : row + 1])


def padded(cache: Cache, tokens: int) -> Cache:
    """With that many empty keys and values in front, or with a negative count, that many fewer."""
    if not tokens:
        return cache
    result = _rebuilt([cache], lambda tensors: tensors[0])
    for layer in map(vars, result.layers):
        for name in ("keys", "values"):
            if layer.get(name) is not None:
                layer[name] = pad(layer[name], (0, 0, tokens, 0))
    return result


def _rebuilt(caches: Sequence[Cache], combine: Callable[[list[Tensor]], Tensor]) -> Cache:
    def merge(values: list[Any]) -> Any:
        first = values[0]
        if isinstance(first, dict):
            return {key: merge([value[key] for value in values]) for key in first}
        if isinstance(first, Tensor):
            return combine(values) if first.ndim else first.clone()  # Counters are updated in place.
        return copy(first)

    result = copy(caches[0])
    result.layers = [copy(layer) for layer in result.layers]
    for index, layer in enumerate(result.layers):
        vars(layer).update(merge([vars(cache.layers[index]) for cache in caches]))
    return result
