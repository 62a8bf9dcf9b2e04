"""Expand folders into the videos under them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from keenwatch.video.suffixes import VIDEO_SUFFIXES


def find_videos(paths: Sequence[Path]) -> list[Path]:
    """A folder that holds no video is kept as it is, so that it is reported like any other bad input."""
    return list(dict.fromkeys(found for path in paths for found in sorted(_under(path)) or [path]))


def _under(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*") if folder.is_dir() else ():
        if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file() and not path.name.startswith("."):
            yield path
