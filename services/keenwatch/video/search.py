"""Expand folders into the videos under them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from keenwatch.video.suffixes import VIDEO_SUFFIXES

# Where Windows, Linux, Synology and QNAP keep deleted files, snapshots and previews.
_SYSTEM_FOLDERS = {
    *("$recycle.bin", "recycler", "system volume information", "lost+found", "network trash folder", "__macosx"),
    *("#recycle", "#snapshot", "@eadir", "@recycle", "@recently-snapshot"),
}


def find_videos(given: Sequence[str]) -> list[str]:
    """Files stay as they were typed. So does a folder that holds no video, to be reported like any other bad input."""
    return list(dict.fromkeys(found for name in given for found in sorted(map(str, _under(name))) or [name]))


def _under(top: str) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = [name for name in subfolders if not _is_hidden(name)]
        for path in (Path(folder, name) for name in files if not _is_hidden(name)):
            if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file():
                yield path


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS
