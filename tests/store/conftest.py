import asyncio

import pytest

from keenwatch.store.store import Store


@pytest.fixture
async def store(database_url, tmp_path):
    store = Store(database_url, str(tmp_path / "evidence"))
    store.database.migrate()
    loops = [asyncio.create_task(loop) for loop in (store.journal.run(), store.run())]
    yield store
    for loop in loops:
        loop.cancel()
    store.database.close()
