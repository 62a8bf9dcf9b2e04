"""Each of these runs on SQLite and on PostgreSQL."""

import asyncio
import secrets
import time
from contextlib import aclosing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text

from keenwatch.config.settings import Retention, Search
from keenwatch.core.errors import CursorError, InputError, LimitError
from keenwatch.store import cameras, decisions, evidence, incidents, log, schema
from keenwatch.store.retention import sweep
from keenwatch.store.streams import call_stream, camera_stream
from keenwatch_client.v1 import keenwatch_pb2 as pb

DOOR, GATE = camera_stream("door"), camera_stream("gate")
Change = pb.IncidentUpdate
DAY_S = 86_400


def change(store, incident_id, kind=Change.CHANGE_OPENED, stream=DOOR, **fields):
    entry = log.new_update(stream, incident={"change": kind})
    store.journal.submit(incidents.record, entry, pb.Incident(id=incident_id, **fields))


def decide(store, start_s, stream=DOOR, score=-1.0):
    decision = pb.Decision(start_s=start_s, end_s=start_s + 2, score=score, status=pb.Decision.STATUS_SCORED)
    store.journal.submit(decisions.add, stream, decision)


async def read(store, query, *arguments):
    await store.journal.flush()
    return await store.database.read(query, *arguments)


async def pages(store, query, request):
    found = [await read(store, query, request)]
    while found[-1].next_page_token:
        request.page_token = found[-1].next_page_token
        found.append(await read(store, query, request))
    return found


async def incident_ids(store, **filters):
    found = await pages(store, incidents.listed, pb.ListIncidentsRequest(**filters))
    return [stored.incident.id for page in found for stored in page.incidents]


async def decision_starts(store, **filters):
    found = await pages(store, decisions.listed, pb.ListDecisionsRequest(**filters))
    return [stored.decision.start_s for page in found for stored in page.decisions]


async def test_the_migrations_give_the_declared_schema_and_can_run_again(store):
    store.database.migrate()
    assert await read(store, lambda c: compare_metadata(MigrationContext.configure(c), schema.metadata)) == []


async def test_a_database_from_a_later_release_is_refused(store):
    await store.write(lambda c: c.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    with pytest.raises(InputError, match="later release"):
        store.database.migrate()


def test_a_cameras_stream_id_never_changes():
    assert DOOR.id == 1340508560902460031


async def test_a_decision_comes_back_as_it_was_whatever_the_streams_name(store):
    stream = call_stream(
        "'; DROP TABLE streams; -- \0" + "".join(chr(0x4E00 + secrets.randbelow(9999)) for _ in range(990)), 2
    )
    decision = pb.Decision(start_s=1.8e9 + 0.001, end_s=1.9e9, margins={"q2": -0.1, "fence": 2}, sequence=2**64 - 1)
    store.journal.submit(decisions.add, stream, decision)
    (stored,) = (await read(store, decisions.listed, pb.ListDecisionsRequest(stream=stream.name))).decisions
    assert (stored.decision, stored.stream.id) == (decision, stream.id)


async def test_decisions_are_paged_and_filtered(store):
    for start_s in range(0, 14, 2):
        decide(store, start_s)
        decide(store, start_s + 100, GATE)
    assert await decision_starts(store, stream="door", page_size=3) == list(range(0, 14, 2))
    assert await decision_starts(store, stream_id=GATE.id, since_s=102, until_s=108, page_size=2) == [102, 104, 106]
    assert len(await decision_starts(store, page_size=5)) == 14
    assert await decision_starts(store, stream="attic") == []


async def test_incidents_are_paged_newest_first_and_filtered(store):
    for index in range(6):
        change(store, str(index), stream=(DOOR, GATE)[index % 2])
    change(store, "2", Change.CHANGE_CLOSED, verdict=pb.Incident.VERDICT_DISMISSED)
    assert await incident_ids(store, page_size=4) == list("543210")
    assert await incident_ids(store, stream="door", open_only=True, page_size=1) == list("40")
    assert await incident_ids(store, verdict=pb.Incident.VERDICT_DISMISSED) == ["2"]
    assert await incident_ids(store, since_s=(await store.incident("4")).stored_s) == list("54")


@pytest.mark.parametrize("token", ["junk", "W10=", "WyJ4IiwgMV0=", "é"])
async def test_a_page_token_from_elsewhere_is_refused(store, token):
    with pytest.raises(InputError, match="page_token"):
        await incident_ids(store, page_token=token)


async def test_a_write_that_is_repeated_is_logged_once(store):
    entry = log.new_update(DOOR, incident={"change": Change.CHANGE_OPENED})
    for _ in range(2):
        await store.write(incidents.record, entry, pb.Incident(id="a"))
        decide(store, 0)
    assert [update.cursor for update in await read(store, log.after, 0)] == [1]
    assert await decision_starts(store) == [0]


async def test_a_write_that_the_database_refuses_does_not_block_the_rest(store):
    decide(store, 0)
    store.journal.submit(lambda c: c.execute(text("INSERT INTO cursors VALUES ('head', 7)")))
    decide(store, 2)
    assert await decision_starts(store) == [0, 2]


async def test_a_follower_misses_nothing_while_writers_race_and_fail(store):
    def append(connection, index):
        log.append(connection, log.new_update(DOOR, gap={"start_s": index}))
        time.sleep(index % 3 / 200)
        if index % 4 == 3:
            raise LimitError

    writers = asyncio.gather(*(store.write(append, index) for index in range(40)), return_exceptions=True)
    async with aclosing(store.follow(0)) as updates:
        seen = [await anext(updates) for _ in range(30)]
    await writers
    assert [update.cursor for update in seen] == list(range(1, 31))
    assert {update.gap.start_s for update in seen} == {index for index in range(40) if index % 4 != 3}


async def test_recovery_closes_an_open_incident_at_its_last_alarming_decision(store):
    change(store, "a", start_s=10, end_s=12)
    for start_s, score in ((10, 1), (12, 1), (14, -1)):
        decide(store, start_s, score=score)
    for _ in range(2):
        store.journal.submit(incidents.interrupt_stream, DOOR.id)
    _, closed = await read(store, log.after, 0)
    stored = closed.incident.incident
    assert (closed.incident.change, stored.open, stored.interrupted) == (Change.CHANGE_CLOSED, False, True)
    assert stored.incident.end_s == 14


async def test_a_camera_past_the_limit_leaves_no_trace(store):
    await store.write(cameras.add, "door", "rtsp://127.0.0.1/", pb.StreamOptions(), 1)
    with pytest.raises(LimitError):
        await store.write(cameras.add, "gate", "rtsp://127.0.0.1/", pb.StreamOptions(), 1)
    assert list(await read(store, cameras.listed)) == ["door"]
    assert await read(store, log.after, 0) == []


async def test_baselines_are_kept_until_the_camera_points_elsewhere(store):
    url = "rtsp://127.0.0.1/a"
    await store.write(cameras.add, "door", url, pb.StreamOptions(), 1)
    await store.write(cameras.save_learned, "door", url, "model", {"question": {"mean": 1.5}}, {})
    await store.write(cameras.change, "door", None, pb.StreamOptions(sensitivity=1))
    assert await read(store, cameras.learned, "door", "model") == {"question": {"mean": 1.5}}
    await store.write(cameras.change, "door", lambda _: url + "b", None)
    await store.write(cameras.save_learned, "door", url, "model", {"late": {}}, {})
    assert await read(store, cameras.learned, "door", "model") == {}


async def keep_file(store, name, size=10):
    await store.write(evidence.register, name, "any", size)
    await store.evidence.write(name, bytes(size))


async def test_retention_by_age_keeps_open_incidents_and_undelivered_updates(store, monkeypatch):
    monkeypatch.setattr("keenwatch.store.retention._BATCH", 2)
    policy, recording = Retention(decision_days=1, incident_days=2), call_stream("old.mp4", 3)
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda now=time.time: now() - 3 * DAY_S)
        change(store, "closed", stream=recording)
        change(store, "closed", Change.CHANGE_CLOSED, recording)
        store.journal.submit(log.enrol, ["mqtt"])
        change(store, "open")
        for start_s in range(0, 10, 2):
            decide(store, start_s, recording)
        await keep_file(store, "day/old.jpg")
        await store.journal.flush()
    change(store, "new")
    decide(store, 50)
    await keep_file(store, "day/new.jpg")
    await store.journal.flush()

    await sweep(store, policy, Search(), ["mqtt"])
    assert (await incident_ids(store), await decision_starts(store)) == (["new", "open"], [50])
    assert [await store.evidence.read(f"day/{name}.jpg") for name in ("old", "new")] == [None, bytes(10)]
    assert await read(store, lambda c: c.scalar(select(func.count()).select_from(schema.streams))) == 1
    assert [update.cursor for update in await read(store, log.after, 0)] == [3, 4]
    assert len(await read(store, log.after, 2)) == 2
    for cursor, reason in ((1, "expired"), (5, "past the end")):
        with pytest.raises(CursorError, match=reason):
            await read(store, log.after, cursor)

    await sweep(store, policy, Search(), [])
    await store.write(log.enrol, ["mqtt"])
    assert [update.cursor for update in await read(store, log.after, await read(store, log.place, "mqtt"))] == [4]


async def test_retention_by_size_deletes_the_oldest(store):
    for index in range(5):
        decide(store, 2 * index)
        await store.journal.flush()
        await keep_file(store, f"day/{index}.mp4", 100)
    await sweep(store, Retention(max_decisions=3, max_evidence_bytes=250), Search(), [])
    assert await decision_starts(store) == [4, 6, 8]
    assert [bool(await store.evidence.read(f"day/{index}.mp4")) for index in range(5)] == [False] * 3 + [True] * 2
