"""Processes that each use all of a machine's cores take turns. Side by side, their threads wait on one another."""

import fcntl
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

VARIABLE = "_KEENWATCH_TURNS"
"""Names a private folder, in the processes that are to take turns."""

_PATIENCE_S = 45.0  # A process that hangs in its turn has been replaced by then, unless it cannot be killed.
_overdue = threading.Event()


@contextmanager
def turn_on_the_cores() -> Iterator[None]:
    """The locks are the operating system's, so a process that is killed gives its turn up.

    Turns only save time. If one cannot be had, the step goes ahead without it.
    """
    folder = os.environ.get(VARIABLE)
    cores = _wait_for_turn(Path(folder)) if folder and not _overdue.is_set() else None
    try:
        yield
    finally:
        if cores:
            cores.close()


def _wait_for_turn(folder: Path) -> IO[str] | None:
    turn: Future[IO[str] | None] = Future()
    threading.Thread(target=lambda: turn.set_result(_lock(folder)), name="turn", daemon=True).start()
    try:
        return turn.result(_PATIENCE_S)
    except TimeoutError:
        _overdue.set()
        turn.add_done_callback(_give_back)
        return None


def _lock(folder: Path) -> IO[str] | None:
    # Whoever is next holds the queue, which keeps the last one from going straight back in.
    with suppress(OSError), (folder / "queue.lock").open("a") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        cores = (folder / "cores.lock").open("a")
        fcntl.flock(cores, fcntl.LOCK_EX)
        return cores
    return None


def _give_back(turn: Future[IO[str] | None]) -> None:
    if cores := turn.result():
        cores.close()
    _overdue.clear()
