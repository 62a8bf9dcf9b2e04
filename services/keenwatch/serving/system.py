"""All that runs around the clock: the store, the cameras, delivery and retention. It knows nothing of gRPC or Ray."""

import asyncio
import errno
import logging
import tempfile
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path

from keenwatch.delivery.courier import Courier
from keenwatch.delivery.mqtt import MqttCourier
from keenwatch.delivery.webhook import WebhookCourier
from keenwatch.errors import LimitError, StoreError
from keenwatch.live.fleet import Fleet
from keenwatch.pipeline.service import Service
from keenwatch.pipeline.threads import in_thread
from keenwatch.settings import Settings
from keenwatch.store import cameras, incidents, log
from keenwatch.store.archivist import Archivist
from keenwatch.store.recorder import Recorder
from keenwatch.store.retention import sweep
from keenwatch.store.store import Store
from keenwatch.store.streams import call_stream
from keenwatch.telemetry import metrics
from keenwatch.telemetry.exposition import Exposition
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_SWEEP_EVERY_S = 600


class System:
    def __init__(self, settings: Settings, service: Service) -> None:
        """The data folder has been through `prepared`."""
        self._settings, self.service = settings, service
        self.store = Store(settings.database_url, settings.evidence_url)
        self._archivist = Archivist(self.store)
        self.fleet = Fleet(settings, service, self.store, self._archivist)
        retry_s = settings.live.longest_retry_s
        self._couriers: list[Courier] = [
            *(WebhookCourier(name, target, self.store, retry_s) for name, target in settings.webhooks.items()),
            *([MqttCourier(settings.mqtt, self.store, retry_s)] if settings.mqtt else []),
        ]
        self.replicas: Callable[[], Awaitable[dict[str, int]]] = lambda: asyncio.sleep(0, {})
        """Running replicas by stage. A host that has any sets this."""
        self._in_use: Counter[str] = Counter()
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Every start is a recovery: nothing depends on how the last run ended."""
        journal = self.store.journal
        journal.submit(log.enrol, self._readers)
        journal.submit(incidents.interrupt_all)
        journal.submit(cameras.follow_config, self._settings.camera_urls())
        loops = [journal.run(), self.fleet.run(), self._keep_sweeping(), *(courier.run() for courier in self._couriers)]
        self._tasks = [asyncio.create_task(loop) for loop in loops]
        with suppress(StoreError):
            await journal.flush()

    def check(self) -> None:
        """Raises if a loop that should run for ever has ended."""
        for task in self._tasks:
            if task.done():
                raise RuntimeError("a background loop has ended") from task.exception()

    async def stop(self) -> None:
        journal, *others = self._tasks
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._archivist.close()
        with suppress(StoreError):
            await self.store.journal.flush()
        journal.cancel()
        await asyncio.to_thread(self.store.database.close)

    async def status(self) -> pb.GetStatusResponse:
        store, status = self.store, pb.GetStatusResponse()
        database = status.parts.add(name="database", error=store.journal.trouble.error, waiting=len(store.journal))
        status.parts.add(name="evidence", error=store.evidence.trouble.error, waiting=len(self._archivist))
        targets = [status.parts.add(name=courier.name, error=courier.trouble.error) for courier in self._couriers]
        try:
            places = await store.database.read(log.places)
        except StoreError as error:
            database.error = str(error)
            return status
        status.cursor = places[log.HEAD]
        for target in targets:
            target.waiting = status.cursor - places.get(target.name, status.cursor)
        return status

    async def reports(self) -> dict[str, bytes]:
        """Each living Coordinator's metrics."""
        return {"0": metrics.snapshot()}

    async def metrics(self) -> bytes:
        """It answers during an outage too, which is when it is needed most."""
        watched: list[pb.Camera] = []
        with suppress(StoreError):
            watched = await self.fleet.listed()
        return Exposition(await self.reports(), await self.status(), watched, await self.replicas()).text()

    async def watch(self, since: int | None, *, snapshots: bool) -> AsyncGenerator[pb.Update, None]:
        with self._slot("watchers", self._settings.max_watchers):
            cursor = await self.store.database.read(log.place, log.HEAD) if since is None else since
            async with aclosing(self.store.follow(cursor, snapshots=snapshots)) as updates:
                async for update in updates:
                    yield update

    async def frames(self, options: pb.StreamOptions, batches: AsyncIterator[bytes]) -> AsyncGenerator[pb.Event, None]:
        job = self.service.job(options)
        with self._recording_of(job.stream, pb.Stream.ORIGIN_PUSHED) as recorder:
            job.on_picture = recorder.reel.add
            async with aclosing(self.service.frames(job, batches)) as events:
                async for event in events:
                    yield await self._stored(recorder, event)
        await self.store.journal.flush()

    async def upload(self, options: pb.StreamOptions, chunks: AsyncIterator[bytes]) -> AsyncGenerator[pb.Event, None]:
        job = self.service.job(options)
        # The suffix alone is kept from the client's name: FFmpeg needs it to recognise a short raw stream.
        suffix = Path(job.stream).suffix if Path(job.stream).suffix[1:].isalnum() else ""
        with (
            self._recording_of(job.stream, pb.Stream.ORIGIN_RECORDING) as recorder,
            _room_on_disk(),
            tempfile.NamedTemporaryFile(dir=self._settings.uploads, suffix=suffix[:8]) as file,
        ):
            async for chunk in chunks:
                if file.tell() + len(chunk) > (limit := self._settings.max_upload_bytes):
                    raise LimitError(f"the file is past the upload limit of {limit} bytes")
                await in_thread(lambda: file.write(chunk))  # noqa: B023
            file.flush()
            async with aclosing(self.service.recording(job, Path(file.name))) as events:
                async for event in events:
                    if event.HasField("summary"):
                        await recorder.cut_from_file(job, Path(file.name))
                    yield await self._stored(recorder, event)

    async def _stored(self, recorder: Recorder, event: pb.Event) -> pb.Event:
        await recorder.record(event)
        if event.WhichOneof("kind") in ("incident_update", "summary"):
            await self.store.journal.flush()
        return event

    @contextmanager
    def _recording_of(self, name: str, origin: "pb.Stream.Origin.ValueType") -> Iterator[Recorder]:
        recorder = Recorder(self.store.journal, self._archivist, self._settings.clips, call_stream(name, origin))
        with self._slot("streams", self._settings.max_streams), recorder:
            yield recorder

    @contextmanager
    def _slot(self, kind: str, limit: int) -> Iterator[None]:
        if self._in_use[kind] >= limit:
            raise LimitError(f"the server is at its limit of {limit} {kind}")
        self._in_use[kind] += 1
        try:
            yield
        finally:
            self._in_use[kind] -= 1

    @property
    def _readers(self) -> list[str]:
        return [courier.name for courier in self._couriers]

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self.store.journal.flush()
                await sweep(self.store, self._settings.retention, self._readers)
            except StoreError as error:
                logger.warning("Retention is put off: %s", error)
            await asyncio.sleep(_SWEEP_EVERY_S)


@contextmanager
def _room_on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise LimitError("the server's disk is full") from None
        raise
