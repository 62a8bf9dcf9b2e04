import asyncio
import io
import json
import time

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from cameras import ALARMING, CALM, HttpCamera, Publisher
from hosted import eventually, frames_of, hosted, refusal
from keenwatch.cli.main import app
from keenwatch.store import cameras
from keenwatch_client.v1 import keenwatch_pb2 as pb
from processes import free_port
from scripted import ScriptedEngine, level_of


def nowhere(path="live"):
    return f"rtsp://127.0.0.1:{free_port()}/{path}"


def chosen(camera):
    camera.options.ClearField("revision")
    return camera.options


async def test_rtsp_rtmp_and_hls_are_each_scored(host, mediamtx):
    protocols = ("rtsp", "rtmp", "hls")
    with Publisher(mediamtx.url("all")):
        for protocol in protocols:
            await host.client.add_camera(protocol, mediamtx.url("all", protocol))
        for protocol in protocols:
            assert [d.score for d in await host.scored(2, protocol)][:2] == pytest.approx([CALM] * 2, abs=0.7)


async def test_an_incident_keeps_snapshots_and_a_clip_that_starts_before_it(host):
    with HttpCamera() as camera:
        await host.client.add_camera("door", camera.url, ignore=[pb.Region(x1=0, y1=0, x2=0.25, y2=0.25)])
        opened, *_ = await host.incident(camera.scene)
    stored = await host.client.incident(opened["id"])
    frames = frames_of(await host.client.clip(opened["id"]))
    assert opened["snapshots"][0]["jpeg"] and stored.incident.snapshots[0].jpeg.startswith(b"\xff\xd8")
    assert stored.clip.start_s <= stored.incident.start_s - 0.5 and not stored.open and not stored.interrupted
    assert level_of(frames[0]) < -2 and max(map(level_of, frames)) > 2
    assert all(abs(frame[:12, :12].astype(int) - 128).max() < 30 for frame in frames)


async def test_a_camera_gives_its_latest_picture_and_decision(host):
    assert (await refusal(host.client.picture("door")))[0] == "NOT_FOUND"
    with HttpCamera(level=-2) as camera:
        await host.client.add_camera("door", camera.url)
        await host.scored()
        picture = await host.client.picture("door")
        (listed,) = await host.client.cameras()
    assert level_of(np.asarray(Image.open(io.BytesIO(picture.jpeg)))) == pytest.approx(-2, abs=0.2)
    assert listed.latest.score == pytest.approx(-2, abs=0.7)


async def test_a_camera_is_changed_and_removed_while_it_runs(host):
    with HttpCamera(level=-1) as first, HttpCamera(level=-0.5) as second:
        await host.client.add_camera("door", first.url)
        assert (await host.scored())[-1].score == pytest.approx(-1, abs=0.2)
        options = pb.StreamOptions(sensitivity=3, rules=[pb.Rule(name="fence", text="someone climbs the fence")])
        changed = await host.client.update_camera("door", source=pb.CameraSource(url=second.url), options=options)
        assert (changed.url, chosen(changed)) == (second.url, options)
        opened = await host.logged("incident", 2, change="opened")
        assert {update["rule"] for update in opened} == {None, "fence"}
        assert (await host.scored())[-1].margins["fence"] > 0

        await host.client.remove_camera("door")
        closed = await host.logged("incident", 2, change="closed")
    assert all(update["interrupted"] for update in closed)
    assert await host.client.cameras() == []
    assert (await host.log("camera"))[-1]["state"] == "removed"
    assert len([incident async for incident in host.client.incidents(stream="door")]) == 2


async def test_a_taken_or_unknown_name_is_refused(host):
    await host.client.add_camera("door", nowhere())
    assert (await refusal(host.client.add_camera("door", nowhere())))[0] == "ALREADY_EXISTS"
    for call in (host.client.update_camera("gate"), host.client.remove_camera("gate"), host.client.incident("0\0")):
        assert (await refusal(call))[0] == "NOT_FOUND"


async def test_a_restart_resumes_the_camera_with_its_baseline_and_records_the_gap(tmp_path, monkeypatch):
    monkeypatch.setattr("keenwatch.coordinator.camera_supervisor._SAVE_EVERY_S", 0)
    with HttpCamera() as camera:
        async with hosted(tmp_path, model="unknown", tuning={"window": {"reuse_s": 0}}) as host:
            await host.client.add_camera("door", camera.url)
            await host.scored(3)
            assert await host.system.store.database.read(cameras.learned, "door", "unknown")
        # A camera with no baseline would take its first picture for ordinary.
        camera.scene.level, stopped_s = ALARMING, time.time()
        async with hosted(tmp_path, model="unknown") as host:
            (opened,), (gap,) = await host.logged("incident", change="opened"), await host.log("gap")
    assert gap["start_s"] <= stopped_s + 1 and stopped_s <= gap["end_s"] == opened["start_s"]


async def test_the_config_file_adds_changes_and_removes_its_own_cameras_only(tmp_path):
    async def urls(host):
        return {camera.name: camera.url for camera in await host.client.cameras()}

    a, b, c, d = map(nowhere, "abcd")
    async with hosted(tmp_path, cameras={"kept": {"url": a}, "moved": {"url": a}, "gone": {"url": a}}) as host:
        await host.client.add_camera("added", b)
        await host.client.update_camera("kept", source=pb.CameraSource(url=c))
    async with hosted(tmp_path, cameras={"kept": {"url": a}, "moved": {"url": d}, "idle": {}}) as host:
        assert await urls(host) == {"added": b, "kept": c, "moved": d}


async def test_a_failure_of_the_model_starts_the_camera_again(tmp_path):
    failures = [RuntimeError("out of memory")]

    def fail_once(text):
        if failures:
            raise failures.pop()
        return 0

    with HttpCamera(level=ALARMING) as camera:
        async with hosted(tmp_path, ScriptedEngine(fail_once)) as host:
            await host.client.add_camera("door", camera.url)
            assert await host.scored()
            assert await host.log("camera", state="offline", detail="the analysis failed")


@pytest.fixture
def keenwatch(host):
    async def run(*arguments):
        arguments = [*map(str, arguments), "--server", host.address]
        return (await asyncio.to_thread(CliRunner().invoke, app, arguments, catch_exceptions=False)).stdout

    return run


async def test_the_commands_write_zones_and_try_a_rule_without_saving_it(host, keenwatch):
    zone, rule = "yard=[[0, 0.5], [1, 0.5], [1, 1]]", "late={text: someone is there, zone: yard, during: 22:00-06:00}"
    with HttpCamera() as camera:
        await keenwatch("cameras", "add", "door", camera.url, "--zone", zone, "--rule", rule)
        options = chosen(await host.camera("online"))
        assert [(r.name, r.text, r.zone, r.during) for r in options.rules] == [
            ("late", "someone is there", "yard", "22:00-06:00")
        ]
        assert [(c.x, c.y) for c in options.zones[0].corners] == [(0, 0.5), (1, 0.5), (1, 1)]
        await host.incident(camera.scene)
        name, chance = (await keenwatch("cameras", "try", "door", "--rule", "new=a door is open")).split()
        assert name == "new:" and 0 <= float(chance) < 0.5
        assert chosen(await host.camera("online")) == options
        await keenwatch("cameras", "change", "door", "--rule", "late=", "--zone", "yard=")
        assert chosen(await host.camera("online")) == pb.StreamOptions()


async def test_the_commands_manage_cameras_and_fetch_what_is_stored(host, keenwatch, tmp_path):
    import polars as pl

    with HttpCamera() as camera:
        await keenwatch("cameras", "add", "door", camera.url, "--rule", "a=one", "--context", "A yard.")
        await keenwatch("cameras", "change", "door", "--rule", "a=", "--sensitivity", "0.5")
        await eventually(lambda: camera.connections)
        opened, *_ = await host.incident(camera.scene)
        assert chosen(await host.camera("online")) == pb.StreamOptions(context="A yard.", sensitivity=0.5)
        assert (await keenwatch("cameras", "list")).split() == ["door", "online", camera.url]
        await keenwatch("cameras", "remove", "door")
    assert json.loads(await keenwatch("incidents", "list"))["id"] == opened["id"]
    await keenwatch("incidents", "clip", opened["id"], tmp_path / "clip.mp4")
    assert frames_of((tmp_path / "clip.mp4").read_bytes())
    await keenwatch("export", "--out", tmp_path)
    assert pl.read_parquet(tmp_path / "incidents.parquet")["id"].to_list() == [opened["id"]]
    exported = pl.read_parquet(tmp_path / "decisions.parquet")
    assert exported["start_s"].to_list() == [d.start_s for d in await host.decisions()][: len(exported)]
    assert exported["score"].max() > 2
    await keenwatch("incidents", "erase", opened["id"], "--yes")
    assert await keenwatch("incidents", "list") == "" and await host.decisions()
    await keenwatch("cameras", "erase", "door", "--yes")
    assert not await host.decisions()
