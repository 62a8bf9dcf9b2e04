"""Carry the log to one target. Its cursor moves only once the target has taken an update."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial

from keenwatch.core.errors import InputError
from keenwatch.core.retry import Trouble, backoff
from keenwatch.core.telemetry import metrics, tracing
from keenwatch.store import leases, log
from keenwatch.store.leases import Lease
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb


class DeliveryError(InputError):
    """A target cannot be reached, or refuses. The message holds no URL, since that may be a secret."""


class Courier(ABC):
    def __init__(self, name: str, store: Store, longest_retry_s: float) -> None:
        self.name = name
        self.trouble = Trouble(name)
        self._store = store
        self._longest_retry_s = longest_retry_s
        self._start_backoff()

    async def run(self, lease: Lease) -> None:
        """Nothing is ever given up on: an update that fails is tried again, and those after it wait."""
        self._lease = lease
        try:
            while True:
                try:
                    await self._store.journal.flush()  # A new target's cursor may still be in it.
                    await self._session()
                except* Exception as errors:
                    error = errors.exceptions[0]
                    self.trouble.report(str(error) if isinstance(error, InputError) else type(error).__name__)
                await asyncio.sleep(next(self._waits))
        finally:
            self.trouble.error = ""  # It is for the next owner to say.

    @abstractmethod
    async def _session(self) -> None:
        """Connect, and `_carry` until something fails."""

    async def _carry(self, send: Callable[[pb.Update], Awaitable[None]]) -> None:
        database = self._store.database
        cursor = await database.read(log.place, self.name)
        if cursor == await database.read(log.place, log.HEAD):
            self._is_working()
        async with aclosing(self._store.follow(cursor, snapshots=True)) as updates:
            async for update in updates:
                if update.stream.origin != pb.Stream.ORIGIN_RECORDING:
                    with tracing.continued(update.cause.traceparent), tracing.span("deliver", target=self.name):
                        await send(update)
                    metrics.count_delivery(self.name, update)
                # Waiting here, not starting over, keeps a full disk from sending one alert again and again.
                moving = partial(database.write, leases.fenced, self._lease, log.move, self.name, update.cursor)
                await self.trouble.outlast(moving)
                self._is_working()

    def _is_working(self) -> None:
        self.trouble.report("")
        self._start_backoff()

    def _start_backoff(self) -> None:
        self._waits = backoff(0.5, self._longest_retry_s)
