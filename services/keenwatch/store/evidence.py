"""Snapshots and clips, in a folder or at any fsspec address. No address holds a user's text, or is used twice."""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import TypeVar

import fsspec
from sqlalchemy import Connection, delete, select

from keenwatch.core.errors import InputError, StoreError
from keenwatch.core.retry import Trouble
from keenwatch.store.database import insert_new
from keenwatch.store.schema import erased, evidence

T = TypeVar("T")

_BATCH = 2000


def new_address(incident_id: str, suffix: str) -> str:
    return f"{time.strftime('%Y-%m-%d', time.gmtime())}/{incident_id}-{uuid.uuid4().hex[:12]}{suffix}"


def register(connection: Connection, address: str, incident_id: str, size: int) -> None:
    """Retention finds files by these rows, and never lists or deletes anything else in the folder."""
    insert_new(connection, evidence, address=address, incident_id=incident_id, stored_s=time.time(), bytes=size)


def unwanted(connection: Connection) -> Sequence[str]:
    """Some of the files of erased incidents."""
    of_erased = evidence.c.incident_id.in_(select(erased.c.incident_id))
    return connection.scalars(select(evidence.c.address).where(of_erased).limit(_BATCH)).all()


def forget(connection: Connection, addresses: Sequence[str]) -> None:
    connection.execute(delete(evidence).where(evidence.c.address.in_(addresses)))


class EvidenceFolder:
    def __init__(self, url: str) -> None:
        try:
            self._files, self._root = fsspec.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise InputError(f"evidence: {error}") from None
        self._threads = ThreadPoolExecutor(4, "evidence")
        self.trouble = Trouble("evidence")

    async def write(self, address: str, data: bytes) -> None:
        """Returns once it is written, however long the disk stays full."""

        def write() -> None:
            try:
                self._files.pipe_file(f"{self._root}/{address}", data)
            except FileNotFoundError:  # Only then, because on an object store it would try to create the bucket.
                self._files.makedirs(f"{self._root}/{PurePosixPath(address).parent}", exist_ok=True)
                self._files.pipe_file(f"{self._root}/{address}", data)

        await self.trouble.outlast(partial(self._run, write))

    async def read(self, address: str) -> bytes | None:
        def read() -> bytes | None:
            with suppress(FileNotFoundError):
                return bytes(self._files.cat_file(f"{self._root}/{address}"))
            return None

        return await self._run(read)

    async def delete(self, addresses: Sequence[str]) -> None:
        def remove() -> None:
            for address in addresses:
                with suppress(FileNotFoundError):
                    self._files.rm_file(f"{self._root}/{address}")

        await self._run(remove)

    async def _run(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except Exception as error:  # Each file system has errors of its own, whose text may hold credentials.
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise StoreError(f"the evidence folder cannot be used: {reason}") from None
