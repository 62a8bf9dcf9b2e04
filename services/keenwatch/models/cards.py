"""Find the GPUs that torch can really use. Importing this needs no torch."""

import json
import shutil
import subprocess
import sys
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path

_DRIVER_FILES = ("/dev/nvidiactl", "/dev/kfd")
_PATIENCE_S = 120


@dataclass(frozen=True)
class Card:
    index: int
    """Among those that are visible."""
    name: str
    total_bytes: int
    free_bytes: int
    has_bfloat16: bool = True


@dataclass(frozen=True)
class Hardware:
    cards: tuple[Card, ...] = ()
    problem: str = ""
    """Why a GPU that is there cannot be used."""


def probe() -> Hardware:
    """In a process of its own, since a process keeps some memory on every card that it has touched."""
    if not (shutil.which("nvidia-smi") or any(Path(file).exists() for file in _DRIVER_FILES)):
        return Hardware()
    try:
        command = [sys.executable, "-m", __name__]
        done = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE_S, check=True)
    except subprocess.SubprocessError:
        return Hardware(problem="torch crashes or hangs when it tries the GPU")
    found = json.loads(done.stdout.splitlines()[-1])
    return Hardware(tuple(Card(**card) for card in found["cards"]), found["problem"])


def probe_here() -> Hardware:
    import torch

    with warnings.catch_warnings(record=True) as caught:  # A driver that is too old shows only as a warning.
        warnings.simplefilter("always")
        if not torch.cuda.is_available():
            return Hardware(problem=_first_sentence(caught[0].message) if caught else "")
        cards, problem = [], ""
        for index in range(torch.cuda.device_count()):
            try:
                cards.append(_tried(index))
            except RuntimeError as error:
                name = torch.cuda.get_device_name(index)
                problem = f"torch {torch.__version__} cannot run on the {name}: {_first_sentence(error)}"
    return Hardware(tuple(cards), problem)


def _tried(index: int) -> Card:
    """A card that is too old for this build of torch is listed like any other, and fails at its first kernel."""
    import torch

    with torch.cuda.device(index):
        ones = torch.ones(8, 8, device="cuda")
        (ones @ ones).sum().item()
        free_bytes, total_bytes = torch.cuda.mem_get_info()
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return Card(index, torch.cuda.get_device_name(index), total_bytes, free_bytes, has_bfloat16)


def _first_sentence(message: object) -> str:
    return str(message).strip().splitlines()[0].partition(". ")[0]


if __name__ == "__main__":
    print(json.dumps(asdict(probe_here())))
