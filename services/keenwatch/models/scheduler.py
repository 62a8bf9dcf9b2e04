"""One thread runs a model's steps, most urgent first, so that a description waits for scoring between its tokens.

Work that is kept waiting earns a share of the model's time, so that an overload starves nothing for ever.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar

from keenwatch.models.engine import Priority

Item = TypeVar("Item")
Result = TypeVar("Result")

# Seconds earned for each second that more urgent work takes.
_EARNED: dict[int, float] = {Priority.SCORING: 1.0, Priority.REVIEW: 0.25, Priority.RECORDING: 0.1}
_OVERDUE_S = 1.0  # A wait that earns less is no overload, and urgency alone decides.

batch_sizes: deque[int] = deque(maxlen=1024)
"""Of this process's latest steps. Whoever reports them takes them out."""


@dataclass(eq=False)
class _Call:
    priority: int
    step: Callable[[list[Any]], Sequence[Any]]
    item: Any
    max_batch: int
    future: Future[Any] = field(default_factory=Future)


class Scheduler:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "model")
        self._waiting: list[_Call] = []
        self._lock = Lock()
        self._owed_s: dict[int, float] = defaultdict(float)
        self.turn: Callable[[], AbstractContextManager[None]] = nullcontext
        """Surrounds each step."""

    async def run(
        self, priority: int, step: Callable[[list[Item]], Sequence[Result]], item: Item, max_batch: int = 1
    ) -> Result:
        """Items that wait for the same step at the same priority go through it together; none is held back for that.

        An item whose caller is cancelled before its step starts never runs.
        """
        call = _Call(priority, step, item, max_batch)
        with self._lock:
            self._waiting.append(call)
        self._thread.submit(self._take_turn)
        result: Result = await asyncio.wrap_future(call.future)
        return result

    def _take_turn(self) -> None:
        if self._waiting:  # A batch may have taken the call along.
            with self.turn():
                self._run_most_urgent()

    def _run_most_urgent(self) -> None:
        with self._lock:
            first = min(self._waiting, key=lambda call: (self._owed_s[call.priority] < _OVERDUE_S, call.priority))
            is_out_of_turn = any(call.priority < first.priority for call in self._waiting)
            batch = [c for c in self._waiting if (c.priority, c.step) == (first.priority, first.step)][
                : first.max_batch
            ]
            self._waiting = [call for call in self._waiting if call not in batch]
        live = [call for call in batch if call.future.set_running_or_notify_cancel()]
        batch_sizes.extend([len(live)] if live else [])
        started_s = time.monotonic()
        if live and not _settle(live):
            for call in live:  # One stream's bad input, or a batch too large for memory, must not fail the others.
                _settle([call])
        self._account(first.priority, time.monotonic() - started_s, is_out_of_turn)

    def _account(self, ran: int, took_s: float, is_out_of_turn: bool) -> None:
        self._owed_s[ran] = self._owed_s[ran] - took_s if is_out_of_turn else 0
        with self._lock:
            kept_waiting = {call.priority for call in self._waiting if call.priority > ran}
        for priority in kept_waiting:
            self._owed_s[priority] = min(self._owed_s[priority] + took_s * _EARNED.get(priority, 0), 2 * _OVERDUE_S)


def _settle(calls: list[_Call]) -> bool:
    """False when several calls failed together and are still open."""
    try:
        results = list(zip(calls, calls[0].step([call.item for call in calls]), strict=True))
    except Exception as error:
        if len(calls) > 1:
            return False
        calls[0].future.set_exception(error)
        return True
    for call, result in results:
        call.future.set_result(result)
    return True


SHARED = Scheduler()
"""Models in one process share its cores or its GPU, so they take turns."""
