"""Phrases' embeddings take seconds and a second tower to compute, so they are kept beside the hub's cache."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import cached_assets_path
from safetensors.torch import load_file, save
from torch import Tensor

from keenwatch.models.hub import fingerprint


def recalled(folder: Path, phrases: Sequence[str]) -> Tensor | None:
    with suppress(OSError):
        return load_file(cached_assets_path("keenwatch", "phrases") / fingerprint(folder, *phrases))["phrases"]
    return None


def remembered(folder: Path, phrases: Sequence[str], embed: Callable[[], Tensor]) -> Tensor:
    if (known := recalled(folder, phrases)) is not None:
        return known
    embeddings, name = embed(), fingerprint(folder, *phrases)
    with suppress(OSError):  # A cache that is read-only costs only time.
        draft = cached_assets_path("keenwatch", "phrases") / f"{name}.{os.getpid()}"
        draft.write_bytes(save({"phrases": embeddings}))
        draft.replace(draft.with_name(name))
    return embeddings
