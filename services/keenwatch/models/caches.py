"""Join and split transformers' caches by row, whatever their layers hold: keys and values, or recurrent state."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor
from transformers import Cache


def join_rows(caches: Sequence[Cache]) -> Cache:
    """A copy, so running it leaves `caches` as they were. All must have seen equally many tokens."""
    return _rebuilt(caches, torch.cat)


def take_row(cache: Cache, row: int) -> Cache:
    return _rebuilt([cache], lambda tensors: tensors[0][row : row + 1])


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
