"""One thread runs a model's steps, most urgent first, so that a description waits for scoring between its tokens."""

import asyncio
import heapq
import itertools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class Scheduler:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "model")
        self._waiting: list[tuple[int, int, Callable[[], Any], Future[Any]]] = []
        self._arrivals = itertools.count()
        self._lock = Lock()

    async def run(self, priority: int, step: Callable[[], T]) -> T:
        """A step whose caller is cancelled before it starts never runs."""
        future: Future[T] = Future()
        with self._lock:
            heapq.heappush(self._waiting, (priority, next(self._arrivals), step, future))
        self._thread.submit(self._run_most_urgent)
        return await asyncio.wrap_future(future)

    def _run_most_urgent(self) -> None:
        with self._lock:
            _, _, step, future = heapq.heappop(self._waiting)
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(step())
            except Exception as error:
                future.set_exception(error)
