"""Keep a watcher running for each stored camera. A camera is changed by changing the store."""

import asyncio
import copy
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from keenwatch.errors import InputError, NotFoundError, StoreError
from keenwatch.live.source import checked_name, full_url, shown_url
from keenwatch.live.watcher import Watcher
from keenwatch.pipeline.job import Job
from keenwatch.pipeline.service import Service
from keenwatch.settings import Settings
from keenwatch.store import cameras
from keenwatch.store.archivist import Archivist
from keenwatch.store.cameras import StoredCamera
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb

_POLL_S = 5.0


@dataclass(frozen=True)
class _Running:
    camera: StoredCamera
    watcher: Watcher
    task: asyncio.Task[None]

    def matches(self, camera: StoredCamera | None) -> bool:
        return camera is not None and (camera.url, camera.public.options) == (
            self.camera.url,
            self.camera.public.options,
        )


class Fleet:
    def __init__(self, settings: Settings, service: Service, store: Store, archivist: Archivist) -> None:
        self._settings, self._service, self._store, self._archivist = settings, service, store, archivist
        self._running: dict[str, _Running] = {}
        self._changed = asyncio.Event()

    async def add(self, name: str, source: pb.CameraSource, options: pb.StreamOptions) -> pb.Camera:
        url, limit = full_url(source.url, source.username, source.password), self._settings.max_cameras
        self._job(checked_name(name), options)
        return self._changed_to(await self._store.write(cameras.add, name, url, options, limit))

    async def update(self, name: str, source: pb.CameraSource | None, options: pb.StreamOptions | None) -> pb.Camera:
        url = full_url(source.url, source.username, source.password) if source else None
        self._job(checked_name(name), options or pb.StreamOptions())
        return self._changed_to(await self._store.write(cameras.change, name, url, options))

    async def remove(self, name: str) -> None:
        await self._store.write(cameras.remove, checked_name(name))
        if running := self._running.get(name):
            running.task.cancel()  # Now, in case a camera just like it is added before `run` looks.
        self._changed.set()

    async def listed(self) -> list[pb.Camera]:
        return [_shown(camera) for camera in await self._store.database.read(cameras.with_latest)]

    async def picture(self, name: str) -> pb.Snapshot:
        running = self._running.get(checked_name(name))
        if not running or not running.watcher.reel or not (still := running.watcher.reel.newest):
            raise NotFoundError(f"there is no picture from a camera named {name}")
        return pb.Snapshot(time_s=still.time_s, jpeg=still.jpeg)

    async def run(self) -> None:
        try:
            while True:
                self._changed.clear()
                with suppress(StoreError):  # The cameras that are running go on.
                    await self._store.journal.flush()
                    await self._match(await self._store.database.read(cameras.listed))
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_S):
                        await self._changed.wait()
        finally:
            await self._match({})

    async def _match(self, wanted: dict[str, StoredCamera]) -> None:
        unwanted = [name for name, r in self._running.items() if r.task.cancelling() or not r.matches(wanted.get(name))]
        tasks = [self._running.pop(name).task for name in unwanted]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for name in wanted.keys() - self._running.keys():
            camera = wanted[name]
            new_job = partial(self._job, name, camera.public.options)
            watcher = Watcher(name, camera.url, new_job, self._settings, self._store, self._archivist)
            self._running[name] = _Running(camera, watcher, asyncio.create_task(watcher.run()))

    def _job(self, name: str, options: pb.StreamOptions) -> Job:
        """Raises if the options cannot be used."""
        named = copy.copy(options)
        named.stream = name
        job = self._service.job(named)
        if job.profile.scorer == "captions":
            raise InputError("the caption scorer sees 5 s ahead, so it cannot watch a camera")
        job.profile.propositions_for(job.camera)
        return job

    def _changed_to(self, camera: StoredCamera) -> pb.Camera:
        self._changed.set()
        return _shown(camera)


def _shown(camera: StoredCamera) -> pb.Camera:
    camera.public.url = shown_url(camera.url)
    return camera.public
