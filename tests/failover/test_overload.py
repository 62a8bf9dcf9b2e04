"""A model that is slower than its streams."""

import asyncio
import itertools
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from hosted import QUICK, assert_tiled
from keenwatch.live.placement import Placement
from keenwatch.models import scheduler
from keenwatch.models.engine import Priority
from keenwatch_client import Frame, Results
from keenwatch_client.frames import to_ipc
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine, picture, service

Status = pb.Decision
FPS, SECONDS = 8, 4


class ScheduledEngine(ScriptedEngine):
    """Holds two streams."""

    def __init__(self):
        super().__init__()
        self._scheduler, self.priorities = scheduler.Scheduler(), Counter()

    async def encode(self, image, priority):
        self.priorities[priority] += 1
        await self._scheduler.run(priority, lambda _: [time.sleep(0.125)], None)
        return await super().encode(image, priority)


def slow_service(engine):
    return service(engine, tuning=QUICK["tuning"], live={"max_delay_s": 0.5})


async def pushed(host, level=-3, *, pace=1, **options):
    """`pace` is seconds of video in a second."""

    async def batches():
        started_s = time.monotonic()
        for index in range(FPS * SECONDS):
            await asyncio.sleep(started_s + index / FPS / pace - time.monotonic())
            yield to_ipc(Frame(index / FPS, picture(level, index)).to_batch(index))

    job = host.job(pb.StreamOptions(stream="door", scores_only=True, **options))
    decisions = Results([event async for event in host.frames(job, batches())]).decisions
    assert_tiled(decisions)
    assert (decisions[0].start_s, decisions[-1].end_s) == (0, SECONDS)
    return sum(decision.status == Status.STATUS_SCORED for decision in decisions)


async def test_live_streams_lose_windows_evenly_and_those_that_outrun_the_clock_lose_none():
    engine = ScheduledEngine()
    host, windows = slow_service(engine), 4 * SECONDS
    live = [pushed(host) for _ in range(4)]
    flood, brisk, *scored = await asyncio.gather(pushed(host, pace=1000), pushed(host, pace=2), *live)
    assert flood == brisk == windows
    assert windows > max(scored) >= min(scored) >= max(scored) / 2
    assert engine.priorities[Priority.RECORDING] > windows


async def test_a_stream_in_an_incident_is_favoured_and_the_rest_go_on():
    host = slow_service(ScheduledEngine())
    alarmed, *calm = await asyncio.gather(pushed(host, 3), *(pushed(host) for _ in range(4)))
    assert alarmed > max(calm) and min(calm) > 2


async def test_what_a_client_says_of_itself_stands():
    host = slow_service(ScheduledEngine())
    flooding, patient = await asyncio.gather(pushed(host, pace=1000, live=True), pushed(host, pace=1000, live=False))
    assert flooding < patient == 4 * SECONDS


@pytest.mark.parametrize(
    ("urgent", "lesser", "share"),
    [
        (Priority.INCIDENT, Priority.SCORING, 1 / 2),
        (Priority.SCORING, Priority.REVIEW, 1 / 5),
        (Priority.SCORING, Priority.RECORDING, 1 / 11),
    ],
)
async def test_work_that_is_kept_waiting_gets_its_share(monkeypatch, urgent, lesser, share):
    ticks = itertools.count()  # Each step takes a quarter of a second.
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: next(ticks) / 4))
    model, all_wait, ran = scheduler.Scheduler(), threading.Event(), []
    calls = [model.run(-1, lambda _: [all_wait.wait()], None)]
    calls += [model.run(each, lambda items: [ran.extend(items)], each) for each in [urgent, lesser] * 400]
    running = asyncio.gather(*calls)
    await asyncio.sleep(0)
    all_wait.set()
    await running
    assert ran[0] == urgent and ran[100:400].count(lesser) / 300 == pytest.approx(share, abs=0.01)


def test_each_free_camera_is_due_to_one_member_and_only_the_fullest_sheds():
    owners = {"1": "a", "2": "a", "3": "dying", "4": None, "5": None, "6": None}
    placement = Placement(["a", "b", "c"], owners, {"b": 7})
    assert [placement.due_to(member) for member in ("a", "b", "c", "dying")] == [[], ["5"], ["4", "6"], []]
    assert not placement.should_shed("a")
    settled = Placement(["a", "b", "c"], {"1": "a", "2": "a", "3": "b", "4": "b"}, {})
    assert [member for member in "abc" if settled.should_shed(member)] == ["b"]
