"""One thread runs a model's steps, most urgent first, so that a description waits for scoring between its tokens.

A live decision that is under way is finished first. Work that is kept waiting earns a share of the model's time, so
that an overload starves nothing for ever. Equals go in the order of their tickets, but no client goes twice running
while another waits.
"""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar

from keenwatch.core.priorities import Priority
from keenwatch.models.progress import Progress
from keenwatch.models.tickets import Lapsed, QueueTicket, current_ticket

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
    ticket: QueueTicket
    since_s: float
    future: Future[Any] = field(default_factory=Future)


class Scheduler:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "model")
        self._waiting: list[_Call] = []
        self._lock = Lock()
        self._owed_s: dict[int, float] = defaultdict(float)
        self._last_clients: dict[int, str] = {}
        self._under_way: deque[float] = deque(maxlen=64)
        """The latest decisions to have had a turn here, by `QueueTicket.since_s`."""
        self.turn: Callable[[int], AbstractContextManager[object]] = nullcontext
        """Surrounds each step, and is told the most urgent priority that waits."""
        self.steps = Progress()
        """A wait for the turn is no part of a step."""

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    async def run(
        self, priority: int, step: Callable[[list[Item]], Sequence[Result]], item: Item, max_batch: int = 1
    ) -> Result:
        """Items that wait for the same step at the same priority go through it together; none is held back for that.

        An item whose caller is cancelled, or whose ticket lapses, before its step starts never runs.
        """
        ticket = current_ticket()
        call = _Call(priority, step, item, max_batch, ticket, ticket.since_s or time.time())
        with self._lock:
            self._waiting.append(call)
        self._thread.submit(self._take_turn)
        result: Result = await asyncio.wrap_future(call.future)
        return result

    def _take_turn(self) -> None:
        if waiting := self._waiting.copy():  # A batch may have taken the call along.
            with self.turn(min(call.priority for call in waiting)), self.steps.working():
                self._run_most_urgent()
                self.steps.advance()

    def _run_most_urgent(self) -> None:
        if not (batch := self._next_batch()):
            return
        priority, started_s = batch[0].priority, time.monotonic()
        with self._lock:
            is_out_of_turn = any(call.priority < priority for call in self._waiting)
        self._last_clients[priority] = batch[-1].ticket.client
        batch_sizes.append(len(batch))
        if not _settle(batch):
            for call in batch:  # One stream's bad input, or a batch too large for memory, must not fail the others.
                _settle([call])
        self._account(priority, time.monotonic() - started_s, is_out_of_turn)

    def _next_batch(self) -> list[_Call]:
        batch: list[_Call] = []
        with self._lock:
            for ahead, call in enumerate(self._in_order()):
                if batch and len(batch) == batch[0].max_batch:
                    break
                if batch and (call.priority, call.step) != (batch[0].priority, batch[0].step):
                    continue
                self._waiting.remove(call)
                if not call.future.set_running_or_notify_cancel():
                    continue
                has_lapsed = time.time() > call.ticket.lapses_s
                if call.ticket.since_s and not (has_lapsed and ahead):
                    self._under_way.append(call.ticket.since_s)
                if has_lapsed:
                    call.future.set_exception(Lapsed(was_next=not ahead))
                else:
                    call.ticket.begin()
                    batch.append(call)
        return batch

    def _in_order(self) -> list[_Call]:
        under_way = set(self._under_way)
        alarmed_s = min((c.since_s for c in self._waiting if c.priority == Priority.INCIDENT), default=math.inf)

        def place(call: _Call) -> tuple[bool, bool, int, bool, float]:
            # Calm windows can be so cheap that their share would get them more turns than an incident has.
            may_pass = call.priority != Priority.SCORING or call.since_s < alarmed_s
            is_overdue = may_pass and self._owed_s[call.priority] >= _OVERDUE_S
            went_last = bool(call.ticket.client) and call.ticket.client == self._last_clients.get(call.priority)
            return call.ticket.since_s not in under_way, not is_overdue, call.priority, went_last, call.since_s

        return sorted(self._waiting, key=place)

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
