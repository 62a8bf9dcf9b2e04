"""Carry the log to one target. Its cursor moves only once the target has taken an update, or refused it for good."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from keenwatch.core.errors import InputError
from keenwatch.core.retry import Trouble, backoff
from keenwatch.core.telemetry import metrics, tracing
from keenwatch.store import leases, log, set_aside
from keenwatch.store.leases import Lease
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

Send = Callable[[pb.Update], Awaitable[None]]

_LOOK_FOR_QUEUED_S = 1.0


class DeliveryError(InputError):
    """A target cannot take updates for now. The message holds no URL, since that may be a secret."""


class RefusedError(DeliveryError):
    """A target will never take this one update, however often it is sent."""


class Courier(ABC):
    def __init__(self, name: str, store: Store, longest_retry_s: float) -> None:
        self.name = name
        self.trouble = Trouble(name)
        self._store = store
        self._longest_retry_s = longest_retry_s
        self._sending = asyncio.Lock()
        self._start_backoff()

    async def run(self, lease: Lease) -> None:
        """An outage is waited out: an update that fails is tried again, and those after it wait."""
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

    async def _carry(self, send: Send) -> None:
        database = self._store.database
        cursor = await database.read(log.place, self.name)
        is_up_to_date = cursor == await database.read(log.place, log.HEAD)
        if is_up_to_date and not await database.read(set_aside.next_queued, self.name):
            self._is_working()
        # Not a TaskGroup, which loses a cancellation that comes together with a failure.
        loops = [asyncio.create_task(loop) for loop in (self._send_new(send, cursor), self._send_queued(send))]
        try:
            failed, _ = await asyncio.wait(loops, return_when=asyncio.FIRST_COMPLETED)
            await failed.pop()
        finally:
            for loop in loops:
                loop.cancel()
            await asyncio.gather(*loops, return_exceptions=True)

    async def _send_new(self, send: Send, cursor: int) -> None:
        async with aclosing(self._store.follow(cursor, snapshots=True)) as updates:
            async for update in updates:
                async with self._sending:
                    if update.stream.origin != pb.Stream.ORIGIN_RECORDING and await self._offer(send, update):
                        metrics.count_delivery(self.name, update)
                    await self._record(log.move, update.cursor)

    async def _send_queued(self, send: Send) -> None:
        """Those that were set aside, once someone asks for them to be sent again."""
        while True:
            while update := await self._store.database.read(set_aside.next_queued, self.name):
                await self._store.load_snapshots(update.incident.incident)
                async with self._sending:
                    if await self._offer(send, update):
                        await self._record(set_aside.remove, update.cursor)
            await asyncio.sleep(_LOOK_FOR_QUEUED_S)

    async def _offer(self, send: Send, update: pb.Update) -> bool:
        """Whether the target took it. Otherwise it has been set aside."""
        try:
            with tracing.continued(update.cause.traceparent), tracing.span("deliver", target=self.name):
                await send(update)
        except RefusedError as refusal:
            logger.warning("%s: update %d is set aside, because %s", self.name, update.cursor, refusal)
            await self._record(set_aside.add, update.cursor, str(refusal))
            return False
        return True

    async def _record(self, change: Callable[..., None], *arguments: Any) -> None:
        """Waiting here, not starting over, keeps a full disk from sending one alert again and again."""
        write = partial(self._store.database.write, leases.fenced, self._lease, change, self.name, *arguments)
        await self.trouble.outlast(write)
        self._is_working()

    def _is_working(self) -> None:
        self.trouble.report("")
        self._start_backoff()

    def _start_backoff(self) -> None:
        self._waits = backoff(0.5, self._longest_retry_s)
