"""Keep a supervisor running for each stored camera that falls to this Coordinator.

A camera is changed by changing the store, so any Coordinator can do it.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial

from sqlalchemy import Connection

from keenwatch.config.camera_urls import changed_url, checked_name, full_url, shown_url, without_login
from keenwatch.coordinator import calls
from keenwatch.coordinator.camera_supervisor import CameraSupervisor, camera_spec
from keenwatch.coordinator.member import Member
from keenwatch.coordinator.placement import Placement
from keenwatch.coordinator.session_host import SessionHost
from keenwatch.core.errors import NotFoundError, StoreError
from keenwatch.core.methods.see import sigmoid
from keenwatch.store import cameras, leases, members, pictures
from keenwatch.store.cameras import StoredCamera
from keenwatch.store.leases import Holder, Lease
from keenwatch.store.streams import camera_stream
from keenwatch.video.pictures import from_jpeg
from keenwatch_client.v1 import keenwatch_pb2 as pb

_LEASE_PREFIX = "camera "
_PICTURE_PATIENCE_S = 3.0


@dataclass(frozen=True)
class _Survey:
    cameras: dict[str, StoredCamera]
    holders: dict[str, Holder]
    """By lease."""
    placement: Placement
    wanted_pictures: list[str]


@dataclass(frozen=True)
class _Running:
    supervisor: CameraSupervisor
    task: asyncio.Task[None]

    @property
    def is_in_incident(self) -> bool:
        checkpoint = self.supervisor.lease.checkpoint
        return bool(checkpoint and checkpoint.incidents)

    @property
    def picture(self) -> pb.Snapshot:
        """Empty while there is none."""
        still = self.supervisor.still_buffer.newest if self.supervisor.still_buffer else None
        return pb.Snapshot(time_s=still.time_s, jpeg=still.jpeg) if still else pb.Snapshot()


class Fleet:
    def __init__(self, host: SessionHost, member: Member) -> None:
        self._host, self._settings, self._service, self._store = host, host.settings, host.service, host.store
        self._member = member
        self._running: dict[str, _Running] = {}
        self._changed = asyncio.Event()

    def __len__(self) -> int:
        return len(self._running)

    async def add(self, name: str, source: pb.CameraSource, options: pb.StreamOptions) -> pb.Camera:
        url, limit = full_url(source.url, source.username, source.password), self._settings.max_cameras
        camera_spec(self._service, checked_name(name), options)
        return self._changed_to(await self._store.write(cameras.add, name, url, options, limit))

    async def update(self, name: str, source: pb.CameraSource | None, options: pb.StreamOptions | None) -> pb.Camera:
        camera_spec(self._service, checked_name(name), options or pb.StreamOptions())
        new_url = partial(_changed, source) if source else None
        return self._changed_to(await self._store.write(cameras.change, name, new_url, options))

    async def remove(self, name: str) -> None:
        await self._store.write(cameras.remove, checked_name(name))
        self._changed.set()

    async def listed(self) -> list[pb.Camera]:
        return [_shown(camera) for camera in await self._store.database.read(cameras.with_latest)]

    async def picture(self, name: str) -> pb.Snapshot:
        running = self._running.get(checked_name(name))
        if not (picture := running.picture if running else await self._picture_from_owner(name)).jpeg:
            raise NotFoundError(f"there is no picture from a camera named {name}")
        return picture

    async def try_rule(self, name: str, rule: pb.Rule, zones: Iterable[pb.Zone]) -> pb.TryRuleResponse:
        """On the camera's latest picture, and with its other settings."""
        if (camera := (await self._store.database.read(cameras.listed)).get(checked_name(name))) is None:
            raise NotFoundError(f"there is no camera named {name}")
        options = camera.public.options
        options.zones.extend(zones)
        options.ClearField("rules")
        options.rules.append(rule)
        rule_name = options.rules[0].name = rule.name or "rule"
        spec = camera_spec(self._service, name, options)
        picture = await asyncio.to_thread(from_jpeg, (await self.picture(name)).jpeg)
        score, boxes = await self._service.try_rule(spec, rule_name, picture)
        found = [pb.Box(**asdict(box)) for box in boxes]
        return pb.TryRuleResponse(score=score, probability=sigmoid(score), boxes=found)

    async def run(self) -> None:
        try:
            while True:
                self._changed.clear()
                with suppress(StoreError):  # The cameras that are running go on.
                    await self._store.journal.flush()
                    await self._match(await self._store.database.read(self._survey))
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._member.look_every_s):
                        await self._changed.wait()
        finally:
            await self._stop(list(self._running))

    def _survey(self, connection: Connection) -> _Survey:
        stored, holders = cameras.listed(connection), leases.holders(connection, "")
        placement = Placement(
            members.living(connection, for_s=self._settings.live.lease_s / 2),  # The rest have missed a heartbeat.
            {name: held.member if (held := holders.get(_LEASE_PREFIX + name)) else None for name in stored},
            Counter(held.member for name, held in holders.items() if name.startswith(calls.LEASE_PREFIX)),
        )
        return _Survey(stored, holders, placement, pictures.wanted(connection))

    async def _match(self, survey: _Survey) -> None:
        me = self._member.id
        await self._stop_outdated(survey)
        if wanted := {name: self._running[name].picture for name in self._running.keys() & survey.wanted_pictures}:
            await self._store.database.write(pictures.give, wanted)
        unwatched = [
            name for name, owner in survey.placement.owners.items() if owner == me and name not in self._running
        ]
        for name in (*unwatched, *survey.placement.due_to(me)):
            lease = Lease(_LEASE_PREFIX + name, me, camera_stream(name).id)
            if await self._store.database.write(leases.claim, lease):
                self._start(survey.cameras[name], lease)
        if survey.placement.should_shed(me):
            calm = [name for name, running in self._running.items() if not running.is_in_incident]
            for lease in await self._stop(calm[-1:]):
                self._store.journal.submit(leases.release, lease)

    async def _stop_outdated(self, survey: _Survey) -> None:
        """Those that are lost, changed or removed. A changed camera is started again under the same lease."""
        outdated = []
        for name, running in self._running.items():
            lease, camera = running.supervisor.lease, survey.cameras.get(name)
            lease.is_lost = survey.holders.get(lease.name) != (lease.member, lease.fence)
            if lease.is_lost or camera is None or camera.revision != running.supervisor.camera.revision:
                running.supervisor.end()
                outdated.append(name)
        for name, lease in zip(outdated, await self._stop(outdated), strict=True):
            if name in survey.cameras and not lease.is_lost:
                self._start(survey.cameras[name], lease)
            else:
                self._store.journal.submit(leases.release, lease)

    def _start(self, camera: StoredCamera, lease: Lease) -> None:
        supervisor = CameraSupervisor(camera, lease, self._host)
        self._running[camera.public.name] = _Running(supervisor, asyncio.create_task(supervisor.run()))

    async def _stop(self, names: Collection[str]) -> list[Lease]:
        stopped = [self._running.pop(name) for name in names]
        for running in stopped:
            running.task.cancel()
        await asyncio.gather(*(running.task for running in stopped), return_exceptions=True)
        return [running.supervisor.lease for running in stopped]

    async def _picture_from_owner(self, name: str) -> pb.Snapshot:
        database = self._store.database
        picture = await database.read(pictures.given, name)
        if picture is None and await database.write(pictures.want, name):
            with suppress(TimeoutError):
                async with asyncio.timeout(_PICTURE_PATIENCE_S):
                    while (picture := await database.read(pictures.given, name)) is None:
                        await asyncio.sleep(0.2)
        return picture or pb.Snapshot()

    def _changed_to(self, camera: StoredCamera) -> pb.Camera:
        self._changed.set()
        return _shown(camera)


def _changed(source: pb.CameraSource, stored: str) -> str:
    stored = without_login(stored) if source.forget_login else stored
    return changed_url(stored, source.url, source.username, source.password)


def _shown(camera: StoredCamera) -> pb.Camera:
    camera.public.url = shown_url(camera.url)
    camera.public.options.revision = cameras.revision_of(camera.public.options)
    return camera.public
