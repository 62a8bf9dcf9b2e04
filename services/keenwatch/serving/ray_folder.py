"""The temporary folder for Ray's sockets, logs and spilled objects."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "kw"  # Directly under the temporary folder and short, since a socket's path must be.
_LOCK = "keenwatch.lock"


@contextmanager
def ray_folder() -> Iterator[Path]:
    """It is locked while in use, so the next start can tell one that a killed server left, and deletes that."""
    _delete_abandoned()
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder:
        draft = Path(folder, "draft")
        with draft.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            draft.rename(draft.with_name(_LOCK))  # Nobody may find it before it is locked.
            yield Path(folder)


def _delete_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # In use, or not Keenwatch's.
            if folder.lstat().st_uid == os.getuid():
                with (folder / _LOCK).open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
