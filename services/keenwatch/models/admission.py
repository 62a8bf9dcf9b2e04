"""The queue in front of an engine that batches by itself, and that would otherwise take all work however stale."""

import asyncio
import heapq
import itertools
import time
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from keenwatch.core.priorities import Priority
from keenwatch.models.tickets import Lapsed, QueueTicket, current_ticket

T = TypeVar("T")


class Admission:
    def __init__(self, places: int) -> None:
        self._free = places
        self._waiting: list[tuple[int, float, int, QueueTicket, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @asynccontextmanager
    async def place(self, priority: Priority) -> AsyncIterator[None]:
        """The most urgent goes first, and then the oldest. Work whose ticket has lapsed by its turn never runs."""
        ticket, turn = current_ticket(), asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (priority, ticket.since_s or time.time(), next(self._arrivals), ticket, turn))
        self._admit()
        try:
            await turn
            yield
        finally:
            if turn.done() and not turn.cancelled() and not turn.exception():
                self._free += 1
                self._admit()

    def _admit(self) -> None:
        is_next = True
        while self._free and self._waiting:
            *_, ticket, turn = heapq.heappop(self._waiting)
            if turn.cancelled():
                continue
            if time.time() > ticket.lapses_s:
                turn.set_exception(Lapsed(was_next=is_next))
                is_next = False
            else:
                self._free -= 1
                ticket.begin()
                turn.set_result(None)


async def together(calls: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like gather, but a failure aborts the other requests."""
    tasks = [asyncio.create_task(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
