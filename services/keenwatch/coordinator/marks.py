"""Bring each mark to the sessions that it concerns, whichever Coordinator it was made on."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress

from keenwatch.analysis.session import Session
from keenwatch.core.errors import CursorError, StoreError
from keenwatch.store import log
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb

_RETRY_S = 1.0


class MarkRelay:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._sessions: set[Session] = set()

    @contextmanager
    def reaching(self, session: Session) -> Iterator[None]:
        self._sessions.add(session)
        try:
            yield
        finally:
            self._sessions.remove(session)

    async def run(self) -> None:
        cursor = None
        while True:
            try:
                with suppress(StoreError):
                    cursor = await self._store.database.read(log.place, log.HEAD) if cursor is None else cursor
                    async with aclosing(self._store.follow(cursor)) as updates:
                        async for update in updates:
                            if update.incident.change == pb.IncidentUpdate.CHANGE_MARKED:
                                await self._relay(update.incident.incident)
                            cursor = update.cursor
            except CursorError:
                cursor = None
            await asyncio.sleep(_RETRY_S)

    async def _relay(self, marked: pb.StoredIncident) -> None:
        for session in self._sessions if marked.false_alarm else ():
            session.end_as_false(marked.incident.id)
