"""Bring each mark to the sessions that it concerns, whichever Coordinator it was made on."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial

from keenwatch.analysis.session import Session
from keenwatch.core.errors import CursorError, StoreError
from keenwatch.core.modes import Mode
from keenwatch.core.retry import Trouble
from keenwatch.store import log, memories
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb

_Change = pb.IncidentUpdate
_RETRY_S = _PATIENCE_S = 1.0


class MarkRelay:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._trouble = Trouble("marks")
        self._sessions: set[Session] = set()

    @asynccontextmanager
    async def reaching(self, session: Session) -> AsyncIterator[None]:
        """The session starts with its stream's marks, or gets them later if the database is away."""
        self._sessions.add(session)
        catching_up = asyncio.create_task(self._trouble.outlast(partial(self._give_marks, [session])))
        try:
            await asyncio.wait([catching_up], timeout=_PATIENCE_S)
            yield
        finally:
            catching_up.cancel()
            self._sessions.remove(session)

    async def run(self) -> None:
        cursor = None
        while True:
            try:
                with suppress(StoreError):
                    cursor = await self._store.database.read(log.place, log.HEAD) if cursor is None else cursor
                    async with aclosing(self._store.follow(cursor)) as updates:
                        async for update in updates:
                            if update.incident.change in (_Change.CHANGE_MARKED, _Change.CHANGE_ERASED):
                                await self._relay(update.incident)
                            cursor = update.cursor
            except CursorError:
                cursor = None
            await asyncio.sleep(_RETRY_S)

    async def _relay(self, update: pb.StoredIncidentUpdate) -> None:
        marked = update.incident
        sessions = [session for session in self._sessions if session.spec.name == marked.stream.name]
        for session in sessions if marked.false_alarm or update.change == _Change.CHANGE_ERASED else ():
            session.end_as_false(marked.incident.id)
        await self._give_marks(sessions)

    async def _give_marks(self, sessions: Sequence[Session]) -> None:
        """They are all of one name. A file's results depend on the file alone."""
        if live := [session for session in sessions if session.spec.mode is not Mode.FILE]:
            marks = await self._store.database.read(memories.marks_on, live[0].spec.name)
            for session in live:
                session.use_marks(marks)
