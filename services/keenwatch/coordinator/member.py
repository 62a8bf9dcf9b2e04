"""This Coordinator's place among the others: its heartbeat, the duties that it holds, and expelling the silent."""

import asyncio
import math
import time
import uuid
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection

from keenwatch.config.settings import Live
from keenwatch.core.errors import StoreError
from keenwatch.store import leases, members
from keenwatch.store.leases import Lease
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb

_BEATS_A_LEASE = 5
_LONGEST_LOOK_S = 1.0


class Member:
    def __init__(
        self, store: Store, live: Live, status: Callable[[], pb.GetStatusResponse], report: Callable[[], bytes]
    ) -> None:
        self.id = uuid.uuid4().hex[:12]
        self.look_every_s = min(live.lease_s / _BEATS_A_LEASE, _LONGEST_LOOK_S)
        self._store, self._live, self._status, self._report = store, live, status, report
        self._beat_s: float | None = None
        self._may_judge_s = -math.inf

    async def join(self) -> None:
        """After a restart, what the last run held is free by the time that this returns, if its lease is over."""
        with suppress(StoreError):
            await self._beat()
            await self._tidy()

    async def leave(self) -> None:
        with suppress(StoreError):
            await self._store.write(members.leave, self.id)

    async def keep_beating(self) -> None:
        while True:
            await asyncio.sleep(self._live.lease_s / _BEATS_A_LEASE)
            with suppress(StoreError):
                await self._beat()

    async def keep_tidying(self) -> None:
        while True:
            await asyncio.sleep(self.look_every_s)
            with suppress(StoreError):
                await self._tidy()

    async def share(self, duty: str, work: Callable[[Lease], Coroutine[Any, Any, None]]) -> None:
        """Runs the work whenever the duty falls to this member."""
        name = f"duty {duty}"
        while True:
            lease = Lease(name, self.id)
            if await self._claim(lease):
                async with asyncio.TaskGroup() as group:
                    working = group.create_task(work(lease))
                    await self._until_lost(lease)
                    working.cancel()
            await asyncio.sleep(self.look_every_s)

    async def _claim(self, lease: Lease) -> bool:
        with suppress(StoreError):
            holder = (await self._store.database.read(leases.holders, lease.name)).get(lease.name)
            if holder is None or holder.member == self.id:
                return await self._store.database.write(leases.claim, lease)
        return False

    async def _until_lost(self, lease: Lease) -> None:
        while not lease.is_lost:
            await asyncio.sleep(self.look_every_s)
            with suppress(StoreError):  # Nobody can take it while the database is away.
                holder = (await self._store.database.read(leases.holders, lease.name)).get(lease.name)
                lease.is_lost = holder != (self.id, lease.fence)

    async def _beat(self) -> None:
        await self._store.database.write(members.beat, self.id, self._live.lease_s, self._status(), self._report())
        if self._is_out_of_touch():
            # The database may have been away for everyone. The others get a whole lease to be heard again.
            self._may_judge_s = time.monotonic() + self._live.lease_s
        self._beat_s = time.monotonic()

    def _is_out_of_touch(self) -> bool:
        return self._beat_s is not None and time.monotonic() - self._beat_s > self._live.lease_s / 2

    def _may_judge(self) -> bool:
        return self._beat_s is not None and not self._is_out_of_touch() and time.monotonic() >= self._may_judge_s

    async def _tidy(self) -> None:
        resume_s = self._live.resume_s

        def is_due(connection: Connection) -> bool:
            return members.any_expired(connection) or leases.needs_tidying(connection, resume_s)

        def tidy(connection: Connection) -> None:
            if self._may_judge():  # Asked last, since the transaction may have waited out an outage.
                members.expel_expired(connection)
                leases.tidy(connection, resume_s)

        if self._may_judge() and await self._store.database.read(is_due):
            await self._store.write(tidy)
