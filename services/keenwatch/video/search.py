"""Expand folders into the videos under them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from keenwatch.video.suffixes import VIDEO_SUFFIXES


def find_videos(given: Sequence[str]) -> list[str]:
    """Files stay as they were typed. So does a folder that holds no video, to be reported like any other bad input."""
    return list(dict.fromkeys(found for name in given for found in sorted(map(str, _under(Path(name)))) or [name]))


def _under(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*") if folder.is_dir() else ():
        if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file() and not path.name.startswith("."):
            yield path
