"""Pushed streams that go on in another call, on another Coordinator."""

import asyncio
import itertools
import secrets
import threading

import pytest

from hosted import assert_tiled, eventually, hosted, refusal, together
from keenwatch_client import AsyncClient, Client, Frame, Results
from keenwatch_client.frames import to_ipc
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import pictures, push, service

LEVELS = [-3, -3, 3, 3, 1, 1, -3, -3, -3, -3]
FRAMES = [Frame(100 + index / 2, image) for index, image in enumerate(pictures(LEVELS))]
INSIDE_THE_INCIDENT = 18  # The first frame that is held back.
# Several frames a window, and SEE constants under which each score depends on the two before it.
TUNING = {"window": {"frames": 3, "spacing_s": 1.5}, "see": {"eta": 0.01, "tau": 1}}
OPTIONS = {"quick": False, "tuning": TUNING, "live": {"max_delay_s": 600}}


def either(*hosts):
    return "ipv4:" + ",".join(host.address for host in hosts)


def changes(events):
    updates = [event.incident_update for event in events if event.HasField("incident_update")]
    return [(update.incident.id, update.change) for update in updates]


def requests(token, frames, end=True, **resume):
    yield pb.AnalyzeFramesRequest(options={"stream": "door"}, resume=pb.Resume(token=token, **resume))
    for frame in frames:
        yield pb.AnalyzeFramesRequest(frames=to_ipc(frame.to_batch(round(2 * (frame.time_s - 100)))))
    yield pb.AnalyzeFramesRequest(end=end)


async def answers(call):
    return [response async for response in call]


async def held_open(items):
    for item in items:
        yield item
    await asyncio.Event().wait()


async def stored_up_to(host, end_s):
    async def is_stored():
        return any(decision.end_s >= end_s for decision in await host.decisions())

    await eventually(is_stored)


def collect_sync(address, events, may_go_on):
    def frames():
        yield from FRAMES[:INSIDE_THE_INCIDENT]
        may_go_on.wait(90)
        yield from FRAMES[INSIDE_THE_INCIDENT:]

    def collect():
        with Client(address) as client:
            for event in client.frame_events("door", frames()):
                events.append(event)

    return asyncio.to_thread(collect)


async def collect_async(address, events, may_go_on):
    async def frames():
        for index, frame in enumerate(FRAMES):
            await eventually(lambda index=index: index < INSIDE_THE_INCIDENT or may_go_on.is_set())
            yield frame

    async with AsyncClient(address) as client:
        async for event in client.frame_events("door", frames()):
            events.append(event)


async def across_a_stop(group, collect):
    """The events of a stream whose first Coordinator stops inside the incident, and the second Coordinator."""
    first, second, events, may_go_on = await group.start(), await group.start(), [], threading.Event()
    collecting = asyncio.ensure_future(collect(either(first, second), events, may_go_on))
    await stored_up_to(first, 108)
    owner, heir = (first, second) if first.system.load else (second, first)
    await group.stop(owner)
    await eventually(lambda: heir.system.load)
    may_go_on.set()
    await collecting
    return events, heir


@pytest.mark.parametrize(
    ("collect", "database_url"), [(collect_sync, "sqlite"), (collect_async, "postgresql")], indirect=["database_url"]
)
async def test_a_client_goes_on_by_itself_with_the_same_results(tmp_path, database_url, collect):
    async with together(tmp_path, database_url, **OPTIONS) as group:
        events, heir = await across_a_stop(group, collect)
        stored = [each async for each in heir.client.decisions()]
        (incident,) = [each async for each in heir.client.incidents()]
    undisturbed = Results([event async for event in push(service(tuning=TUNING), pictures(LEVELS))])
    results = Results(events)
    assert results.decisions == [each.decision for each in stored] and len({each.stream.id for each in stored}) == 1
    assert [(d.end_s - 100, d.score, d.sequence) for d in results.decisions] == [
        (d.end_s, d.score, d.sequence) for d in undisturbed.decisions
    ]
    assert sorted(changes(events)) == [(incident.incident.id, change) for change in (1, 2, 3)]
    assert (incident.incident.start_s, incident.incident.end_s, incident.interrupted) == (104, 112, False)


async def test_frames_that_the_client_could_not_keep_become_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr("keenwatch_client.resumption._KEPT_BYTES", 1)
    async with together(tmp_path, **OPTIONS) as group:
        events, _ = await across_a_stop(group, collect_async)
    decisions = Results(events).decisions
    assert_tiled(decisions)
    assert [(d.start_s, d.end_s) for d in decisions if d.status == pb.Decision.STATUS_GAP] == [(108, 108.5)]
    assert len({incident_id for incident_id, _ in changes(events)}) == 1


async def test_a_later_attempt_gets_what_was_missed_and_ends_the_earlier_one(tmp_path, database_url):
    token = secrets.token_bytes(16)
    async with together(tmp_path, database_url, **OPTIONS) as group:
        first, second = await group.start(), await group.start()
        may_go_on = asyncio.Event()

        async def lingering():
            for index, request in enumerate(requests(token, FRAMES)):
                if index > INSIDE_THE_INCIDENT:
                    await may_go_on.wait()
                yield request

        earlier = first.client._stub.AnalyzeFrames(lingering())
        await stored_up_to(first, 108)
        later = second.client._stub.AnalyzeFrames(requests(token, FRAMES, attempt=1, decided_s=102))
        responses = await answers(later)
        log = await second.log()
        may_go_on.set()
        assert (await refusal(answers(earlier)))[0] == "UNAVAILABLE"

        # The last answers were lost too, and the client asks again.
        heard = [response for response in responses if response.update_id]
        resume = {"attempt": 2, "decided_s": 118, "update_id": heard[0].update_id}
        again = await answers(first.client._stub.AnalyzeFrames(requests(token, FRAMES[-8:], **resume)))
        stale = first.client._stub.AnalyzeFrames(requests(token, [], attempt=1))
        assert (await refusal(answers(stale)))[0] == "UNAVAILABLE"
        assert [e for e in await second.log() if e["change"] != "clip_saved"] == [
            e for e in log if e["change"] != "clip_saved"
        ]
    assert [d.end_s for d in Results(r.event for r in responses).decisions] == list(range(104, 121, 2))
    assert sorted(change for _, change in changes(r.event for r in responses)) == [1, 2, 3]
    assert [d.end_s for d in Results(r.event for r in again).decisions] == [120]
    assert [r.update_id for r in again if r.update_id] == [r.update_id for r in heard[1:]]
    assert all(a.resend_from <= b.resend_from for a, b in itertools.pairwise(r for r in responses if r.resend_from))


async def test_two_calls_of_one_name_share_nothing(tmp_path):
    async with hosted(tmp_path, **OPTIONS) as host:

        async def one(level):
            frames = [Frame(index / 2, image) for index, image in enumerate(pictures([level] * 3))]
            return Results([event async for event in host.client.frame_events("door", frames)])

        calm, alarmed = await asyncio.gather(one(-3), one(3))
        assert len({each.stream.id async for each in host.client.decisions()}) == 2
        assert (await refusal(answers(host.client._stub.AnalyzeFrames(requests(b"short", [])))))[
            0
        ] == "INVALID_ARGUMENT"
    assert (len(calm.incidents), len(alarmed.incidents), len(calm.decisions)) == (0, 1, 3)


async def test_a_stream_that_is_cut_off_and_not_resumed_is_closed_as_interrupted(tmp_path, database_url):
    async with hosted(tmp_path, quick=False, database=database_url, live={"resume_s": 0.5, "lease_s": 1}) as host:
        call = host.client._stub.AnalyzeFrames(requests(bytes(16), FRAMES[:INSIDE_THE_INCIDENT], end=False))
        assert (await refusal(answers(call)))[0] == "ABORTED"
        (closed,) = await host.logged(change="closed")
    assert (closed["interrupted"], closed["end_s"]) == (True, 108)


@pytest.mark.parametrize("collect", [collect_sync, collect_async])
async def test_a_client_leaves_a_server_that_has_gone_silent(tmp_path, monkeypatch, collect):
    monkeypatch.setattr("keenwatch_client.pushing._SILENCE_S", 0.5)
    monkeypatch.setattr("keenwatch.coordinator.calls._PULSE_S", 600)
    events, may_go_on = [], threading.Event()
    async with hosted(tmp_path, **OPTIONS) as host:
        collecting = asyncio.ensure_future(collect(host.address, events, may_go_on))
        await eventually(lambda: any(lease.attempt for lease in host.system.calls._held))
        monkeypatch.setattr("keenwatch_client.pushing._SILENCE_S", 15)
        may_go_on.set()
        await collecting
    assert [d.end_s for d in Results(events).decisions] == list(range(102, 121, 2))


async def test_patience_is_bounded_and_a_server_that_was_never_reached_gets_none(tmp_path):
    async with together(tmp_path, **OPTIONS) as group:
        host = await group.start()
        async with AsyncClient(host.address) as client:
            events = client.frame_events("door", held_open(FRAMES[:5]), patience_s=0.5)
            assert (await anext(events)).HasField("decision")
            await group.stop(host)
            assert (await refusal(events))[0] == "UNAVAILABLE"
            assert (await refusal(client.frame_events("door", FRAMES, patience_s=600)))[0] == "UNAVAILABLE"
