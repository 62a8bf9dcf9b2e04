"""The scripted model takes a number for the picture of that seed."""

import asyncio
import json
import sqlite3
import time

import pytest
from sqlalchemy import func, select

from cameras import ALARMING, CALM, HttpCamera
from hosted import eventually, frames_of, hosted, refusal, together
from keenwatch.config.settings import Search
from keenwatch.coordinator import search
from keenwatch.store import schema
from keenwatch.store.retention import sweep
from keenwatch.video.pictures import from_jpeg
from keenwatch_client import Frame
from keenwatch_client.v1 import keenwatch_pb2 as pb
from processes import free_port
from scripted import ScriptedEngine, level_of, picture

KEEPING = {"search": {"days": 1}, "quick": False}


async def push(host, name, *scenes, **options):
    """Each scene is a level and a seed, and lasts for 6 s."""
    frames = [Frame(tick / 2, picture(*scenes[max(tick - 1, 0) // 12])) for tick in range(12 * len(scenes) + 1)]
    return [event async for event in host.client.frame_events(name, frames, live=False, **options)]


async def rows(host, table):
    return await host.system.store.database.read(lambda c: c.scalar(select(func.count()).select_from(table)))


async def test_a_stretch_is_one_hit_on_any_coordinator_and_filters_hold(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(search, "_BLOCK_ROWS", 4)
    async with together(tmp_path, database_url, **KEEPING) as group:
        first, second = await group.start(), await group.start()
        events = await push(first, "yard", (CALM, 1), (CALM, 2), (CALM, 3), (CALM, 2))
        between_s = time.time()
        assert not any(event.HasField("moment") for event in events)
        assert len(await second.client.search("2")) >= 2
        await push(first, "door", (CALM, 2), (CALM, 4), ignore=[pb.Region(x2=0.25, y2=0.25)])

        hits = await second.client.search("2", limit=3)
        assert sorted((hit.stream.name, hit.start_s, hit.end_s) for hit in hits) == [
            ("door", 0, pytest.approx(6, abs=2)),
            ("yard", pytest.approx(6, abs=2), pytest.approx(12, abs=2)),
            ("yard", pytest.approx(18, abs=2), pytest.approx(24, abs=1)),
        ]
        (door,) = await second.client.search("2", stream="door", limit=1)
        assert from_jpeg(door.jpeg)[:12, :12].mean((0, 1)) == pytest.approx([128] * 3, abs=5)
        for bound, name in (("since_s", "door"), ("until_s", "yard")):
            assert {hit.stream.name for hit in await second.client.search("2", **{bound: between_s})} == {name}
        assert await second.client.search("2", stream="nobody") == []

        await first.client.erase(stream="yard")
        assert {hit.stream.name for hit in await second.client.search("2")} == {"door"}
        for call, code in [
            (second.client.search(" ? "), "INVALID_ARGUMENT"),
            (second.client.search("a" * 301), "RESOURCE_EXHAUSTED"),
            (second.client.search("a", limit=101), "RESOURCE_EXHAUSTED"),
            (second.client.search(like_incident="none"), "NOT_FOUND"),
            (second.client.erase(stream="nobody"), "NOT_FOUND"),
            (second.client.erase(), "INVALID_ARGUMENT"),
        ]:
            assert (await refusal(call))[0] == code


async def test_by_default_only_incidents_are_kept_and_another_model_embeds_them_anew(tmp_path, database_url):
    async def found(host, count=3):
        async def all_of_them():
            return hits if len(hits := await host.client.search("2")) == count else None

        return await eventually(all_of_them)

    async with hosted(tmp_path / "data", database=database_url, quick=False) as host:
        for name, seed in (("a", 2), ("b", 2), ("c", 5)):
            await push(host, name, (CALM, 1), (ALARMING, seed))
        *alike, other = await found(host)
        assert other.stream.name == "c" and all(hit.incident_id for hit in (*alike, other))
        like = await host.client.search(like_incident=alike[0].incident_id)
        assert [hit.incident_id for hit in like] == [alike[1].incident_id, other.incident_id]

    tuning = {"glance": {"model": "another"}}
    async with hosted(tmp_path / "data", database=database_url, quick=False, tuning=tuning) as host:
        assert (await found(host))[-1].incident_id == other.incident_id
        models = select(schema.embeddings.c.model).distinct()
        assert await host.system.store.database.read(lambda c: c.scalars(models).all()) == ["another"]


async def test_ordinary_moments_are_of_their_own_model_and_go_by_size_and_age(tmp_path, database_url):
    async with hosted(tmp_path / "data", database=database_url, **KEEPING) as host:
        await push(host, "old", (CALM, 1))
        await push(host, "new", (CALM, 1))
    tuning = {"glance": {"model": "another"}}
    async with hosted(tmp_path / "data", database=database_url, tuning=tuning, **KEEPING) as host:
        assert await host.client.search("1") == []
    async with hosted(tmp_path / "data", database=database_url, **KEEPING) as host:
        store, size = host.system.store, select(func.sum(schema.embeddings.c.bytes))
        total = await store.database.read(lambda connection: connection.scalar(size))
        for policy, left in ((Search(days=1, max_bytes=total // 2), {"new"}), (Search(days=1e-9), set())):
            await sweep(store, host.system.settings.retention, policy, [])
            assert {hit.stream.name for hit in await host.client.search("1")} == left
        assert await rows(host, schema.thumbnails) == 0


async def test_an_erased_incident_leaves_no_trace_and_takes_nothing_from_another(tmp_path):
    engine, data = ScriptedEngine(reply=lambda _: "A zebra."), tmp_path / "data"
    async with hosted(data, engine, **KEEPING) as host:
        await push(host, "door", (CALM, 1), (ALARMING, 2), rules=[{"name": "own", "text": "a giraffe"}])
        saved = await host.logged(count=2, change="clip_saved")
        assert saved[0]["clip"] == saved[1]["clip"]
        gone, kept = (entry["id"] for entry in saved)
        assert await host.client.erase(incident_id=gone) == 1
        assert (await refusal(host.client.incident(gone)))[0] == "NOT_FOUND" and await host.client.clip(kept)
        assert {entry["change"] for entry in await host.log(id=gone)} == {"erased"}

        await host.client.erase(incident_id=kept)
        assert not [path for path in (data / "evidence").rglob("*") if path.is_file()]
        assert all(hit.score < 0.5 for hit in await host.client.search("2"))
        assert "zebra" not in json.dumps(await host.log())
    sqlite3.connect(data / "keenwatch.db").close()
    assert not any(b"zebra" in path.read_bytes() for path in data.glob("keenwatch.db*"))


async def test_a_history_is_erased_in_mid_incident_and_the_camera_goes_on(tmp_path, database_url):
    engine = ScriptedEngine()
    engine.may_generate.clear()
    async with hosted(tmp_path / "data", engine, database=database_url, search={"days": 1}) as host:
        with HttpCamera(level=ALARMING) as camera:
            await host.client.add_camera("door", camera.url)
            (opened,) = await host.logged(change="opened")
            camera.scene.level, erased_s = CALM, time.time()
            assert await host.client.erase(stream="door") >= 1
            engine.may_generate.set()
            await host.scored(4)
        assert opened["id"] not in [stored.incident.id async for stored in host.client.incidents()]
        assert all(decision.end_s > erased_s - 1 for decision in await host.decisions())


async def test_a_live_clip_covers_its_event_from_start_to_end(host):
    with HttpCamera() as camera:
        await host.client.add_camera("door", camera.url)
        await host.scored(4)
        camera.scene.level, started_s = ALARMING, time.time()
        await asyncio.sleep(1.5)
        camera.scene.level, ended_s = CALM, time.time()
        (saved,) = await host.logged(change="clip_saved")
    is_alarming = [level_of(frame) > 0 for frame in frames_of(await host.client.clip(saved["id"]))]
    assert saved["clip"]["start_s"] < started_s and ended_s < saved["clip"]["end_s"]
    assert not is_alarming[0] and not is_alarming[-1] and sum(is_alarming) >= 3


async def test_an_update_that_would_undo_anothers_is_refused(host):
    added = await host.client.add_camera("door", f"rtsp://127.0.0.1:{free_port()}/", username="a", password="b")
    mine, theirs = added.options, (await host.client.cameras())[0].options
    theirs.ignore.add(x2=0.5, y2=0.5)
    latest = (await host.client.update_camera("door", options=theirs)).options
    mine.sensitivity = 1
    for stale in (mine, pb.StreamOptions(sensitivity=1)):
        assert (await refusal(host.client.update_camera("door", options=stale)))[0] == "ABORTED"
    del latest.ignore[:]
    assert not (await host.client.update_camera("door", options=latest)).options.ignore
