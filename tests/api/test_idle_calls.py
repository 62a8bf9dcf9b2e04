"""Clients that go quiet, and come back."""

import asyncio
import threading

import pytest

from hosted import eventually, hosted, refusal
from keenwatch_client import Client, Frame, Results
from scripted import pictures

FRAMES = [Frame(index / 2, image) for index, image in enumerate(pictures([-3, 3, 3, 3, -3, -3]))]


@pytest.fixture
async def host(tmp_path):
    async with hosted(tmp_path, quick=False, live={"idle_s": 0.5}) as host:
        yield host


async def slot_stays_free(host):
    async def is_free():
        for _ in range(10):
            if len(host.system.calls):
                return False
            await asyncio.sleep(0.1)
        return True

    await eventually(is_free)


@pytest.mark.parametrize("kind", ["sync", "async"])
async def test_a_quiet_client_holds_no_slot_and_goes_on_with_its_incident(host, kind):
    may_go_on = threading.Event()

    def frames():
        yield from FRAMES[:11]
        may_go_on.wait(90)
        yield from FRAMES[11:]

    def push():
        with Client(host.address) as client:
            return Results(client.frame_events("door", frames()))

    async def push_async():
        return Results([event async for event in host.client.frame_events("door", frames())])

    pushing = asyncio.create_task(asyncio.to_thread(push) if kind == "sync" else push_async())
    await host.logged(change="opened")
    await slot_stays_free(host)
    may_go_on.set()
    results = await pushing
    assert [decision.end_s for decision in results.decisions] == [2, 4, 6, 8, 10, 12]
    (stored,) = [stored async for stored in host.client.incidents()]
    assert not stored.interrupted and stored.incident.end_s >= 8


async def test_the_caller_s_timeout_covers_a_quiet_spell(host):
    async def silence():
        await asyncio.Event().wait()
        yield

    assert (await refusal(host.client.frame_events("door", silence(), timeout=2)))[0] == "DEADLINE_EXCEEDED"


async def test_a_watch_with_nothing_to_read_is_not_idle(host):
    waiting = asyncio.ensure_future(anext(host.client.watch(0)))
    assert not (await asyncio.wait([waiting], timeout=1.5))[0]
    await host.client.add_camera("door", "rtsp://127.0.0.1:1/")
    assert (await waiting).cursor == 1
