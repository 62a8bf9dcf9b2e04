"""Find a model's files. The hub is contacted only when they are not on this machine yet."""

import json
from contextlib import suppress
from pathlib import Path

from huggingface_hub import snapshot_download

from keenwatch.core.errors import InputError

_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
_OTHER_FORMATS = ["onnx/*", "original/*"]


def fetch(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    with suppress(OSError, ValueError):
        if _has_weights(folder := _snapshot(name, local_files_only=True)) and _has_processors(folder):
            return folder
    try:
        return _snapshot(name, local_files_only=False)
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"the model {name} is not a folder and cannot be downloaded: {reason}") from error


def _snapshot(name: str, *, local_files_only: bool) -> Path:
    return Path(
        snapshot_download(
            name, allow_patterns=_FILES, ignore_patterns=_OTHER_FORMATS, local_files_only=local_files_only
        )
    )


def _has_weights(folder: Path) -> bool:
    """An interrupted download leaves the small files without the large ones."""
    index = folder / "model.safetensors.index.json"
    shards = set(json.loads(index.read_bytes())["weight_map"].values()) if index.exists() else {"model.safetensors"}
    return all((folder / shard).exists() for shard in shards)


def _has_processors(folder: Path) -> bool:
    """Another program may have fetched the weights alone."""
    sees = "vision_config" in json.loads((folder / "config.json").read_bytes())
    reads, has_processor = (folder / "tokenizer_config.json").exists(), any(folder.glob("*processor_config.json"))
    return reads and has_processor if sees else reads or has_processor  # A detector has no words.
