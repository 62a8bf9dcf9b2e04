"""A model that is slower than its streams."""

import asyncio
import itertools
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from hosted import QUICK, assert_tiled
from keenwatch.coordinator.placement import Placement
from keenwatch.core.priorities import Priority
from keenwatch.models import scheduler
from keenwatch_client import Frame, Results
from keenwatch_client.frames import to_ipc
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine, level_of, picture, service

Status = pb.Decision
FPS, SECONDS = 8, 4


class ScheduledEngine(ScriptedEngine):
    """By default it holds two streams."""

    def __init__(self, step_s=0.125, alarming_s=None):
        super().__init__()
        self.scheduler, self.priorities = scheduler.Scheduler(), Counter()
        self._step_s, self._alarming_s = step_s, alarming_s or step_s

    async def glance(self, images, priority):
        self.priorities[priority] += 1
        step_s = self._alarming_s if level_of(images[-1]) > 0 else self._step_s
        await self.scheduler.run(priority, lambda _: [time.sleep(step_s)], None)
        await super().glance(images, priority)


def slow_service(engine):
    return service(engine, tuning=QUICK["tuning"], live={"max_delay_s": 0.5})


async def statuses(host, level=-3, *, pace=1, seconds=SECONDS, on_sent=lambda: None, **options):
    """`pace` is seconds of video in a second."""

    async def batches():
        started_s = time.monotonic()
        for index in range(FPS * seconds):
            await asyncio.sleep(started_s + index / FPS / pace - time.monotonic())
            yield to_ipc(Frame(index / FPS, picture(level, index)).to_batch(index))
        on_sent()

    own = pb.StreamOptions(stream="door", scores_only=True, **options)
    decisions = Results([event async for event in host.frames(own, batches())]).decisions
    assert_tiled(decisions)
    assert (decisions[0].start_s, decisions[-1].end_s) == (0, seconds)
    return [decision.status for decision in decisions]


async def pushed(*arguments, **options):
    return (await statuses(*arguments, **options)).count(Status.STATUS_SCORED)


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


async def test_cheap_calm_windows_do_not_win_more_turns_than_costly_ones_in_an_incident():
    host = slow_service(ScheduledEngine(0.02, alarming_s=0.2))
    counts = await asyncio.gather(*(pushed(host, level, seconds=8) for level in (3, 3, 3, -3, -3, -3)))
    assert min(counts[:3]) >= max(counts[3:]) - 2 and min(counts) > 2


@pytest.mark.parametrize(("options", "dropped"), [({"live": True}, 3), ({"pace": 1000}, 0)])
async def test_a_window_that_goes_stale_in_the_models_queue_gives_way_to_the_newest_but_a_file_loses_none(
    options, dropped
):
    engine, is_free = ScheduledEngine(0), threading.Event()
    busy = asyncio.create_task(engine.scheduler.run(-1, lambda _: [is_free.wait()], None))
    found = await statuses(slow_service(engine), seconds=1, on_sent=threading.Timer(1.5, is_free.set).start, **options)
    await busy
    assert found == [Status.STATUS_DROPPED] * dropped + [Status.STATUS_SCORED] * (4 - dropped)
    assert len(engine.glanced) == 4 - dropped


async def test_streams_are_scored_though_every_window_goes_stale_behind_a_recordings_step():
    engine = ScheduledEngine(0.2)
    host = service(engine, tuning=QUICK["tuning"], live={"max_delay_s": 0.01})
    recordings = [engine.glance([picture(0)], Priority.RECORDING) for _ in range(25)]
    first, second, *_ = await asyncio.gather(*(statuses(host, live=True) for _ in range(2)), *recordings)
    assert Status.STATUS_SCORED in first[:-1] and Status.STATUS_SCORED in second[:-1]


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
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: next(ticks) / 4, time=time.time))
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
