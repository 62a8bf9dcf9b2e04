"""Find a model's files. The hub is contacted only when they are not on this machine yet."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, snapshot_download
from huggingface_hub.errors import DryRunError
from huggingface_hub.utils.tqdm import disable_progress_bars

from keenwatch.core.errors import InputError

logger = logging.getLogger(__name__)

_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
_OTHER_FORMATS = ["onnx/*", "original/*"]


def fetch(name: str) -> Path:
    if folder := found_here(name):
        return folder
    with _downloading(name):
        with disable_progress_bars():
            files = snapshot_download(name, allow_patterns=_FILES, ignore_patterns=_OTHER_FORMATS, dry_run=True)
        size = sum(file.file_size or 0 for file in files if file.will_download)
        (cache := Path(constants.HF_HUB_CACHE)).mkdir(parents=True, exist_ok=True)
        if size > (room := shutil.disk_usage(cache).free):
            raise InputError(f"the model {name} is {size / 1e9:.1f} GB, and {cache} has room for {room / 1e9:.1f} GB")
        logger.warning("Downloading %s: %.1f GB, into %s", name, size / 1e9, cache)
        return _snapshot(name, local_files_only=False)


def found_here(name: str) -> Path | None:
    if Path(name).is_dir():
        return Path(name)
    with suppress(OSError, ValueError):
        if _has_weights(folder := _snapshot(name, local_files_only=True)) and _has_processors(folder):
            return folder
    return None


def fetch_config(name: str) -> Path:
    """A folder that holds at least the model's config.json."""
    with _downloading(name):
        return found_here(name) or Path(hf_hub_download(name, "config.json")).parent


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = str((isinstance(error, DryRunError) and error.__cause__) or error).strip().splitlines()[0]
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


def fingerprint(folder: Path, *words: str) -> str:
    """A name for what is made from a model's weights and these words."""
    files = [(str(file.resolve()), file.stat().st_mtime_ns) for file in sorted(folder.glob("*.safetensors"))]
    return hashlib.sha256(repr((files, list(words))).encode()).hexdigest()
