"""Say what the model server can do, and say so when it is away, also while there is nothing to review."""

import asyncio

from keenwatch.config.model_server import ModelServer
from keenwatch.core.errors import InputError
from keenwatch.core.retry import Trouble
from keenwatch.stages.building import server_engine
from keenwatch.store import pending_reviews
from keenwatch.store.store import Store

_EVERY_S = 5.0


class ReviewerWatch:
    def __init__(self, server: ModelServer, store: Store) -> None:
        self._engine, self._store = server_engine(server), store
        self.trouble = Trouble("reviewer")

    async def run(self) -> None:
        while True:
            await self.trouble.outlast(self._engine.announce, InputError, 6 * _EVERY_S)
            self._store.journal.submit(pending_reviews.make_all_due)
            try:
                while True:
                    await asyncio.sleep(_EVERY_S)
                    await self._engine.ping()
            except InputError as error:
                self.trouble.report(str(error))
