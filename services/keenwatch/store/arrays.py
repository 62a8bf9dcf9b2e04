"""Named arrays as bytes, in NumPy's own format. Nothing in it is ever unpickled."""

import io
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from keenwatch.core.marks import Arrays


def to_bytes(groups: Sequence[Arrays]) -> bytes:
    named = {f"{index} {name}": array for index, arrays in enumerate(groups) for name, array in arrays.items()}
    np.savez(file := io.BytesIO(), allow_pickle=False, **named)
    return file.getvalue()


def from_bytes(data: bytes) -> tuple[Arrays, ...]:
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    with np.load(io.BytesIO(data), allow_pickle=False) as named:
        for key, array in named.items():
            index, _, name = key.partition(" ")
            groups[index][name] = array
    return tuple(groups.values())
