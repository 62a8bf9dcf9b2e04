"""Keep a model's work within its memory, and say in one line when it cannot be."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import torch

from keenwatch.core.errors import InputError, UnavailableError

T = TypeVar("T")

ADVICE = "use `--profile cpu`, which fits in a few GB, or a smaller `--model`"
_CONTAINER_LIMITS = [Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")]


def require_room(name: str, weight_bytes: float) -> None:
    if weight_bytes > (room := host_bytes()):
        raise InputError(
            f"the model {name} needs {weight_bytes / 1e9:.1f} GB of memory and there is {room / 1e9:.1f} GB; {ADVICE}"
        )


def host_bytes() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limits)


@contextmanager
def explain_exhaustion() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UnavailableError(f"the GPU ran out of memory; {ADVICE}") from error


class BatchLimit:
    """How many inputs go through a model together: as many as its memory holds, and fewer once that has run out."""

    def __init__(self, most: int, working_bytes: float, bytes_each: float) -> None:
        self._most = most
        self.size = int(min(most, max(1, working_bytes // bytes_each)))

    @property
    def share(self) -> float:
        return self.size / self._most

    def run(self, inputs: int, step: Callable[[], T]) -> T:
        """A batch that does not fit fails, for the scheduler to split. One input is tried again in smaller steps."""
        with explain_exhaustion(), torch.inference_mode():
            while True:
                try:
                    return step()
                except torch.OutOfMemoryError:
                    is_hopeless = inputs > 1 or self.size == 1
                    self.size = max(1, min(inputs, self.size) // 2 if inputs > 1 else self.size // 2)
                    if is_hopeless:
                        raise
