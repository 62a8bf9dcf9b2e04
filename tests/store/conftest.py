import asyncio

import pytest

from keenwatch.store.store import Store


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
async def store(database_url, tmp_path):
    store = Store(database_url, str(tmp_path / "evidence"))
    store.database.migrate()
    journal = asyncio.create_task(store.journal.run())
    yield store
    journal.cancel()
    store.database.close()
