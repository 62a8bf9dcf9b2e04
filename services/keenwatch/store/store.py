"""The database, the journal in front of it and the evidence folder, and the reads that need more than one of them."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from keenwatch.core.errors import NotFoundError, StoreError
from keenwatch.store import evidence, incidents, log
from keenwatch.store.database import Database
from keenwatch.store.evidence import EvidenceFolder
from keenwatch.store.journal import Journal
from keenwatch_client.v1 import keenwatch_pb2 as pb

T = TypeVar("T")

_POLL_S = 0.25  # Finds what another process has logged. This one's own writes are found at once.
_SNAPSHOTS_S = 1.5


class Store:
    def __init__(self, database_url: str, evidence_url: str) -> None:
        self.database = Database(database_url)
        self.evidence = EvidenceFolder(evidence_url)
        self.journal = Journal(self.database, self._wake_followers)
        self._committed = asyncio.Event()

    async def write(self, change: Callable[..., T], *arguments: Any) -> T:
        """For a caller who waits for the answer. Unlike the journal, it fails at once in an outage."""
        result = await self.database.write(change, *arguments)
        self._wake_followers()
        return result

    async def follow(self, cursor: int, *, snapshots: bool = False) -> AsyncGenerator[pb.Update, None]:
        """Every update after `cursor`, without end. It reads the database alone, so what it gives is stored."""
        while True:
            committed = self._committed
            if not (updates := await self.database.read(log.after, cursor)):
                await committed.wait()
            while updates:
                update = updates.pop(0)  # A slow reader must not keep the pictures of those that it has had.
                cursor = update.cursor
                if snapshots:
                    with suppress(StoreError, TimeoutError):  # An alert without its picture is better than a late one.
                        async with asyncio.timeout(_SNAPSHOTS_S):
                            await self.load_snapshots(update.incident.incident)
                yield update

    async def run(self) -> None:
        """Looks at the log for all followers. They are woken by an outage too, so that they can report it."""
        seen = None
        while True:
            head = None
            with suppress(StoreError):
                head = await self.database.read(log.place, log.HEAD)
            if head is None or head != seen:
                self._wake_followers()
            seen = head
            await asyncio.sleep(_POLL_S)

    async def incident(self, incident_id: str) -> pb.StoredIncident:
        stored = await self.database.read(incidents.get, incident_id)
        await self.load_snapshots(stored)
        return stored

    async def clip(self, incident_id: str, time_s: float | None = None) -> bytes:
        """The first, or the one nearest `time_s`."""
        stored = await self.database.read(incidents.get, incident_id)
        address = (stored.clip if time_s is None else incidents.clip_nearest(stored, time_s)).address
        if not address or not (data := await self.evidence.read(address)):
            raise NotFoundError("the incident's clip is no longer kept" if address else "the incident has no clip yet")
        return data

    async def load_snapshots(self, stored: pb.StoredIncident) -> None:
        for snapshot in stored.incident.snapshots:
            snapshot.jpeg = await self.evidence.read(snapshot.address) or b""

    async def delete_evidence(self, which: Callable[..., Sequence[str]], *arguments: Any) -> None:
        """Until the query finds no more addresses. Files go first, since that needs no room on a full disk."""
        while addresses := await self.database.read(which, *arguments):
            await self.evidence.delete(addresses)
            await self.database.write(evidence.forget, addresses)

    def _wake_followers(self) -> None:
        self._committed.set()
        self._committed = asyncio.Event()
