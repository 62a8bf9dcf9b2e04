"""Processes that each use all of a machine's cores take turns. Side by side, their threads wait on one another."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

VARIABLE = "_KEENWATCH_TURNS"
"""Names a private folder, in the processes that are to take turns."""


@contextmanager
def turn_on_the_cores() -> Iterator[None]:
    """The locks are the operating system's, so a process that is killed gives its turn up."""
    if not (folder := os.environ.get(VARIABLE)) or not Path(folder).is_dir():
        yield
        return
    with Path(folder, "cores.lock").open("a") as cores:
        # Whoever is next holds the queue, which keeps the last one from going straight back in.
        with Path(folder, "queue.lock").open("a") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(cores, fcntl.LOCK_EX)
        yield
