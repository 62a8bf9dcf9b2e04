"""The queue that the pipeline's writes go through. It keeps their order, and holds them through an outage."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from keenwatch.core.errors import StoreError
from keenwatch.core.retry import Trouble
from keenwatch.store.database import Database
from keenwatch.store.leases import Lease
from keenwatch.store.writes import Write, apply

logger = logging.getLogger(__name__)

_BATCH = 200
_CAPACITY = 200_000  # A day of four cameras.
_PATIENCE_S = 10
_LINGER_S = 0.2  # Decisions that nobody waits for are gathered, since a commit costs far more than a row.


class Journal:
    def __init__(self, database: Database, on_commit: Callable[[], None]) -> None:
        self._database = database
        self._on_commit = on_commit
        self._writes: deque[Write] = deque()
        self._submitted, self._awaited = asyncio.Event(), asyncio.Event()
        self.trouble = Trouble("database")

    def __len__(self) -> int:
        return len(self._writes)

    def submit(self, change: Callable[..., object], *arguments: Any, lease: Lease | None = None) -> None:
        """`change(connection, *arguments)` must be safe to repeat: a commit's answer can be lost."""
        self.put(Write(lease, [lambda connection: change(connection, *arguments)]))

    def put(self, write: Write) -> None:
        self._writes.append(write)
        self._submitted.set()
        if write.changes:
            self._awaited.set()

    async def room(self) -> None:
        """Whoever makes writes without end waits here, which bounds memory in a long outage."""
        while len(self._writes) >= _CAPACITY:
            await self._writes[0].done.wait()

    async def flush(self) -> None:
        """Wait until all that has been submitted is stored, or raise the error that keeps it from being."""
        last = self._writes[-1] if self._writes else None
        while last and not last.done.is_set():
            self._awaited.set()
            try:
                async with asyncio.timeout(_PATIENCE_S):
                    await last.done.wait()
            except TimeoutError:
                if self.trouble.error:
                    raise StoreError(self.trouble.error) from None

    async def run(self) -> None:
        while True:
            await self._submitted.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_S):
                    await self._awaited.wait()
            self._submitted.clear()
            self._awaited.clear()
            if len(self._writes) > _BATCH:
                self._submitted.set()
                self._awaited.set()
            if batch := list(islice(self._writes, _BATCH)):
                await self._commit(batch)
                for write in batch:
                    write.span.end()
                    self._writes.popleft().done.set()
                if any(write.changes for write in batch):
                    self._on_commit()

    async def _commit(self, batch: Sequence[Write]) -> None:
        try:
            refused = await self.trouble.outlast(partial(self._database.write, apply, batch))
        except Exception:
            if len(batch) == 1:
                logger.exception("The database refuses a write, which is skipped so that the rest can go on")
                return
            for write in batch:
                await self._commit([write])
            return
        for write in batch:
            if write.lease and write.lease in refused:
                write.lease.is_lost = True
            elif write.lease and write.checkpoint:
                write.lease.checkpoint = write.checkpoint
