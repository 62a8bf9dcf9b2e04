"""All that one Coordinator runs around the clock: the store, its cameras and its duties. It knows no gRPC or Ray."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any

from keenwatch.analysis.service import Service
from keenwatch.config.settings import Settings
from keenwatch.coordinator.alert_targets import AlertTargets
from keenwatch.coordinator.calls import Calls
from keenwatch.coordinator.evidence_writer import EvidenceWriter
from keenwatch.coordinator.fleet import Fleet
from keenwatch.coordinator.incident_embedder import IncidentEmbedder
from keenwatch.coordinator.late_reviews import LateReviews
from keenwatch.coordinator.marks import MarkRelay
from keenwatch.coordinator.member import Member
from keenwatch.coordinator.reviewer_watch import ReviewerWatch
from keenwatch.coordinator.search import Search
from keenwatch.coordinator.session_host import SessionHost
from keenwatch.coordinator.stage_health import StageHealth
from keenwatch.coordinator.uploads import Uploads
from keenwatch.core.errors import LimitError, StoreError
from keenwatch.core.telemetry import metrics
from keenwatch.core.telemetry.exposition import Exposition
from keenwatch.store import cameras, erasing, log, members, set_aside
from keenwatch.store.retention import sweep
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_SWEEP_EVERY_S = 600
_STATUS_PATIENCE_S = 8
_STORAGE = ("database", "evidence")


class System:
    def __init__(self, settings: Settings, service: Service) -> None:
        """The database has been migrated."""
        self.settings, self.service = settings, service
        self.store = Store(settings.database_url, settings.evidence_url)
        self.stage_health = StageHealth()
        self._evidence_writer = EvidenceWriter(self.store)
        self.member = Member(self.store, settings.live, self._own_status, metrics.snapshot)
        marks = MarkRelay(self.store)
        self._host = SessionHost(settings, service, self.store, self._evidence_writer, marks, self.stage_health)
        self.fleet, self.calls = Fleet(self._host, self.member), Calls(self._host, self.member.id)
        self.uploads, self.search = Uploads(self.calls), Search(service, self.store)
        self.targets = AlertTargets(settings, self.store, self._storage_fails)
        reviewer = service.profile.models.reviewer
        self._reviewer = ReviewerWatch(reviewer, self.store) if reviewer else None
        self.replicas: Callable[[], Awaitable[dict[str, int]]] = lambda: asyncio.sleep(0, {})
        """Running replicas by stage. A host that has any sets this."""
        self._watchers = 0
        self._tasks: list[asyncio.Task[None]] = []
        self._leaving: asyncio.Task[None] | None = None

    @property
    def load(self) -> int:
        """The cameras that this Coordinator owns, and the streams that clients have open on it."""
        return len(self.fleet) + len(self.calls)

    async def start(self, *host_loops: Coroutine[Any, Any, None]) -> None:
        """Every start is a recovery: nothing depends on how the last run ended."""
        journal, member = self.store.journal, self.member
        await member.join()
        journal.submit(log.enrol, self.targets.names)
        journal.submit(cameras.follow_config, self.settings.camera_urls())
        loops = [
            journal.run(),
            self.store.run(),
            member.keep_beating(),
            member.keep_tidying(),
            self.fleet.run(),
            self._host.marks.run(),
            member.share("late reviews", LateReviews(self.service, self.store, self._evidence_writer).run),
            self.search.run(is_expected=self.settings.search.days > 0),
            member.share("embedding incidents", IncidentEmbedder(self.service, self.store).run),
            member.share("retention", lambda _: self._keep_sweeping()),
            *(member.share(courier.name, courier.run) for courier in self.targets.couriers),
            *([self._reviewer.run()] if self._reviewer else ()),
            *host_loops,
        ]
        self._tasks = [asyncio.create_task(loop) for loop in loops]
        with suppress(StoreError):
            await journal.flush()

    def check(self) -> None:
        """Raises if a loop that should run for ever has ended."""
        for task in self._tasks:
            if task.done() and not self._leaving:
                raise RuntimeError("a background loop has ended") from task.exception()

    async def stop(self) -> None:
        await self.hand_over()
        await asyncio.to_thread(self.store.database.close)

    async def hand_over(self) -> None:
        """Frees every stream and duty for the others, with its open incidents. It is safe to call again."""
        self._leaving = self._leaving or asyncio.create_task(self._leave())
        await asyncio.shield(self._leaving)

    async def _leave(self) -> None:
        journal, *others = self._tasks
        self.calls.stop()
        await self.uploads.stop()
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._evidence_writer.close()
        with suppress(StoreError):
            await self.store.journal.flush()
        journal.cancel()
        await self.member.leave()

    async def status(self) -> pb.GetStatusResponse:
        status = self._own_status()
        parts = {part.name: part for part in status.parts}
        try:
            async with asyncio.timeout(_STATUS_PATIENCE_S):
                places = await self.store.database.read(log.places)
                elsewhere = await self.store.database.read(members.parts_of_others, self.member.id)
                refused = await self.store.database.read(set_aside.summaries)
        except (StoreError, TimeoutError) as error:
            parts["database"].error = str(error) or "the database does not answer"
            return status
        for other in elsewhere:
            if part := parts.get(other.name):
                part.error, part.waiting = part.error or other.error, part.waiting + other.waiting
        status.cursor = places[log.HEAD]
        for name in self.targets.names:
            parts[name].waiting = status.cursor - places.get(name, status.cursor)
            parts[name].set_aside, parts[name].refusal = refused.get(name, (0, ""))
        return status

    async def erase(self, request: pb.EraseRequest) -> int:
        """Returns how many incidents went."""
        count = await erasing.erase(self.store, request)
        await self.search.check()
        return count

    async def reports(self) -> dict[str, bytes]:
        """Each living Coordinator's metrics, as of its last heartbeat. This one's are fresh, and always there."""
        reports: dict[str, bytes] = {}
        with suppress(StoreError):
            reports = await self.store.database.read(members.reports)
        return reports | {self.member.id: metrics.snapshot()}

    async def metrics(self) -> bytes:
        """It answers during an outage too, which is when it is needed most."""
        watched: list[pb.Camera] = []
        with suppress(StoreError):
            watched = await self.fleet.listed()
        return Exposition(await self.reports(), await self.status(), watched, await self.replicas()).text()

    async def watch(self, since: int | None, *, snapshots: bool) -> AsyncGenerator[pb.Update, None]:
        if self._watchers >= (limit := self.settings.max_watchers):
            raise LimitError(f"the server is at its limit of {limit} watchers")
        self._watchers += 1
        try:
            cursor = await self.store.database.read(log.place, log.HEAD) if since is None else since
            async with aclosing(self.store.follow(cursor, snapshots=snapshots)) as updates:
                async for update in updates:
                    yield update
        finally:
            self._watchers -= 1

    def _own_status(self) -> pb.GetStatusResponse:
        store, status = self.store, pb.GetStatusResponse()
        status.parts.add(name="database", error=store.journal.trouble.error, waiting=len(store.journal))
        status.parts.add(name="evidence", error=store.evidence.trouble.error, waiting=len(self._evidence_writer))
        for stage, trouble in self.stage_health.troubles.items():
            status.parts.add(name=stage, error=trouble.error)
        if self._reviewer:
            status.parts.add(name="reviewer", error=self._reviewer.trouble.error)
        for courier in self.targets.couriers:
            status.parts.add(name=courier.name, error=courier.trouble.error)
        return status

    async def _storage_fails(self) -> bool:
        return any(part.error for part in (await self.status()).parts if part.name in _STORAGE)

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self.store.journal.flush()
                await sweep(self.store, self.settings.retention, self.settings.search, self.targets.names)
            except StoreError as error:
                logger.warning("Retention is put off: %s", error)
            await asyncio.sleep(_SWEEP_EVERY_S)
