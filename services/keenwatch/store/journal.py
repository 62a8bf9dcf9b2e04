"""The queue that the pipeline's writes go through. It keeps their order, and holds them through an outage."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from opentelemetry.trace import Span
from sqlalchemy import Connection

from keenwatch.errors import StoreError
from keenwatch.retry import Trouble
from keenwatch.store.database import Database
from keenwatch.telemetry import tracing

logger = logging.getLogger(__name__)

_BATCH = 200
_CAPACITY = 200_000  # A day of four cameras.
_PATIENCE_S = 10


@dataclass
class _Write:
    change: Callable[..., object]
    arguments: tuple[Any, ...]
    done: asyncio.Event = field(default_factory=asyncio.Event)
    span: Span = field(default_factory=partial(tracing.begin, "store"))


class Journal:
    def __init__(self, database: Database, on_commit: Callable[[], None]) -> None:
        self._database = database
        self._on_commit = on_commit
        self._writes: deque[_Write] = deque()
        self._submitted = asyncio.Event()
        self.trouble = Trouble("database")

    def __len__(self) -> int:
        return len(self._writes)

    def submit(self, change: Callable[..., object], *arguments: Any) -> None:
        """`change(connection, *arguments)` must be safe to repeat: a commit's answer can be lost."""
        self._writes.append(_Write(change, arguments))
        self._submitted.set()

    async def room(self) -> None:
        """Whoever makes writes without end waits here, which bounds memory in a long outage."""
        while len(self._writes) >= _CAPACITY:
            await self._writes[0].done.wait()

    async def flush(self) -> None:
        """Wait until all that has been submitted is stored, or raise the error that keeps it from being."""
        last = self._writes[-1] if self._writes else None
        while last and not last.done.is_set():
            try:
                async with asyncio.timeout(_PATIENCE_S):
                    await last.done.wait()
            except TimeoutError:
                if self.trouble.error:
                    raise StoreError(self.trouble.error) from None

    async def run(self) -> None:
        while True:
            await self._submitted.wait()
            self._submitted.clear()
            while batch := list(islice(self._writes, _BATCH)):
                await self._commit(batch)
                for write in batch:
                    write.span.end()
                    self._writes.popleft().done.set()
                self._on_commit()

    async def _commit(self, batch: Sequence[_Write]) -> None:
        try:
            await self.trouble.outlast(partial(self._database.write, _apply, batch))
        except Exception:
            if len(batch) == 1:
                logger.exception("The database refuses a write, which is skipped so that the rest can go on")
                return
            for write in batch:
                await self._commit([write])


def _apply(connection: Connection, batch: Sequence[_Write]) -> None:
    for write in batch:
        write.change(connection, *write.arguments)
