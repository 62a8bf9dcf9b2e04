"""The Coordinator's servicer behind a plain gRPC server in this process, with the scripted engine and quick timings."""

import asyncio
import inspect
import io
import itertools
import json
import subprocess
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from types import SimpleNamespace

import av
import grpc
import pytest

from keenwatch.api.servicer import Servicer
from keenwatch.config.loading import merged
from keenwatch.coordinator.data_folder import prepared
from keenwatch.coordinator.system import System
from keenwatch.core.errors import InputError
from keenwatch.serving.ports import PublicPorts
from keenwatch_client import AsyncClient
from keenwatch_client.results import enum_word
from keenwatch_client.updates import update_json
from keenwatch_client.v1 import keenwatch_pb2 as pb
from keenwatch_client.v1.keenwatch_pb2_grpc import add_KeenwatchServiceServicer_to_server
from peers import PATIENCE_S
from processes import free_port, with_tests_on_path
from scripted import service

QUICK = {
    "tuning": {
        "sampling": {"per_second": 8},
        "window": {"every_s": 0.25, "spacing_s": 0.25},
        "incidents": {"hold_s": 0.5},
    },
    # Generous, so that a busy machine neither drops a window nor takes a camera for stalled.
    "live": {"longest_retry_s": 0.5, "max_delay_s": 60, "stall_s": 30},
    "clips": {"before_s": 0.5, "after_s": 0.25},
}


async def eventually(condition):
    """The condition's first true value. It may be a coroutine function."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        result = condition()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.05)


async def refusal(call):
    """The status code and message of a call that must fail."""
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await (anext(call) if inspect.isasyncgen(call) else call)
    return caught.value.code().name, caught.value.details()


def assert_tiled(decisions):
    assert all(d.start_s < d.end_s for d in decisions)
    assert all(before.end_s == after.start_s for before, after in itertools.pairwise(decisions))


def frames_of(clip):
    with av.open(io.BytesIO(clip)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


@dataclass
class Host:
    system: System
    client: AsyncClient
    address: str
    process: subprocess.Popen | None = None

    async def log(self, kind=None, **fields):
        """The whole log, through Watch, as `keenwatch watch` would print it."""
        found, head = [], (await self.client.status()).cursor
        if head:
            async for update in self.client.watch(0, snapshots=True):
                found.append(json.loads(update_json(update, pictures=True)))
                if update.cursor >= head:
                    break
        wanted = fields | ({"kind": kind} if kind else {})
        return [entry for entry in found if wanted.items() <= entry.items()]

    async def logged(self, kind=None, count=1, **fields):
        async def enough():
            return found if len(found := await self.log(kind, **fields)) >= count else None

        return await eventually(enough)

    async def camera(self, state, name="door", detail=""):
        async def found():
            for camera in await self.client.cameras():
                if (camera.name, enum_word(camera, "state")) == (name, state) and detail in camera.detail:
                    return camera
            return None

        return await eventually(found)

    async def decisions(self, name="door", **filters):
        return [stored.decision async for stored in self.client.decisions(stream=name, page_size=1000, **filters)]

    async def scored(self, count=1, name="door"):
        """Waits for this many new scored decisions."""
        since_s = time.time()

        async def enough():
            scored = [d for d in await self.decisions(name, since_s=since_s) if d.status == pb.Decision.STATUS_SCORED]
            return scored if len(scored) >= count else None

        return await eventually(enough)

    async def incident(self, scene, name="door"):
        """Makes one happen, and gives its updates once the last has been logged."""
        before = {entry["id"] for entry in await self.log("incident")}
        await self.scored(4, name)
        scene.level = 3
        opened = await self.logged("incident", len(before) + 1, change="opened")
        (incident_id,) = {entry["id"] for entry in opened} - before
        scene.level = -3
        for change in ("closed", "reviewed", "clip_saved"):
            await self.logged(id=incident_id, change=change)
        return await self.log(id=incident_id)


def _as_serve_calls_it(method):
    """Serve passes the context only where it is asked for, and sends the status that was set before an error."""
    count = len(inspect.signature(method).parameters)

    async def streaming(*arguments):
        with suppress(InputError):
            async for response in method(*arguments[:count]):
                yield response

    async def unary(*arguments):
        try:
            return await method(*arguments[:count])
        except InputError:
            await arguments[1].abort(arguments[1].code(), arguments[1].details())

    return streaming if inspect.isasyncgenfunction(method) else unary


@asynccontextmanager
async def hosted(data, engine=None, quick=True, **options):
    options = merged(QUICK if quick else {}, {"port": free_port(), **options}, remove=False)
    scripted = service(engine, data=data, **options)
    settings = scripted._settings
    with prepared(settings):
        system, ports = System(settings, scripted), PublicPorts.of(settings)
        servicer, server = Servicer(system), grpc.aio.server(interceptors=ports.interceptors)
        names = pb.DESCRIPTOR.services_by_name["KeenwatchService"].methods_by_name
        calls = SimpleNamespace(**{name: _as_serve_calls_it(getattr(servicer, name)) for name in names})
        add_KeenwatchServiceServicer_to_server(calls, server)
        ports.open_on(server)
        await system.start()
        await server.start()
        try:
            async with AsyncClient(ports.address, token=options.get("token"), ca=settings.server_ca) as client:
                yield Host(system, client, ports.address)
            system.check()
        finally:
            await server.stop(None)
            await system.stop()


class Group:
    """Coordinators on one store."""

    def __init__(self, folder, database, options):
        self._folders = (folder / f"data{index}" for index in itertools.count())
        self._options = {"database": database, "evidence": str(folder / "evidence"), **options}
        self.running = {}

    def next_options(self):
        return {"data": str(next(self._folders)), **self._options}

    async def start(self, engine=None):
        stack = AsyncExitStack()
        host = await stack.enter_async_context(hosted(engine=engine, **self.next_options()))
        self.running[host.address] = stack
        return host

    async def stop(self, host):
        await self.running.pop(host.address).aclose()


@asynccontextmanager
async def together(folder, database=None, **options):
    group = Group(folder, database or f"sqlite:///{folder}/store.db", options)
    try:
        yield group
    finally:
        await asyncio.gather(*(stack.aclose() for stack in group.running.values()))


@asynccontextmanager
async def hosted_apart(group):
    """One more of the group, in a process of its own."""
    command = [sys.executable, __file__, json.dumps(group.next_options())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=with_tests_on_path(None)) as process:
        try:
            address = (await asyncio.to_thread(process.stdout.readline)).strip()
            async with AsyncClient(address) as client:
                yield Host(None, client, address, process)
        finally:
            process.kill()


async def _host_for_ever(options):
    async with hosted(**options) as host:
        print(host.address, flush=True)
        await asyncio.Event().wait()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
async def host(tmp_path):
    async with hosted(tmp_path / "data") as running:
        yield running


if __name__ == "__main__":
    asyncio.run(_host_for_ever(json.loads(sys.argv[1])))
