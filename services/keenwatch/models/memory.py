"""Say in one line when a model does not fit, instead of being killed for it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from keenwatch.core.errors import InputError

ADVICE = "use `--profile cpu`, which fits in a few GB, or a smaller `--model`"
_CONTAINER_LIMITS = [Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")]


def require_room(name: str, weight_bytes: int, device: torch.device) -> None:
    room = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else host_bytes()
    if weight_bytes > room:
        raise InputError(
            f"the model {name} needs {weight_bytes / 1e9:.1f} GB of {device.type} memory "
            f"and there is {room / 1e9:.1f} GB; {ADVICE}"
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
        raise InputError(f"the GPU ran out of memory; {ADVICE}") from error
