"""How many of a CPU's cores a model's step takes, in a server whose processes share them."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from keenwatch.core.priorities import Priority
from keenwatch.models import turns

_LIVE_FOR_S = 150.0  # A calm camera asks the language model about once a minute.


def thread_counts() -> tuple[int, int]:
    """How many a step takes, and how many while there are live streams."""
    threads = torch.get_num_threads()
    return threads, max(1, threads // 2) if turns.VARIABLE in os.environ else threads


class Cores:
    """All of them, in its turn. While there are live streams it takes half, at once.

    Cameras' decoders need cores at every moment, and a step that is spread over all of them stalls whenever one of its
    threads has to make way.
    """

    def __init__(self) -> None:
        self._live_s = -math.inf

    @contextmanager
    def __call__(self, priority: int) -> Iterator[None]:
        if priority <= Priority.SCORING:
            self._live_s = time.monotonic()
        if time.monotonic() - self._live_s > _LIVE_FOR_S:
            with turns.turn_on_the_cores():
                yield
            return
        threads, fewer = thread_counts()
        torch.set_num_threads(fewer)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
