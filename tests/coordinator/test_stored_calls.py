"""What AnalyzeVideo and AnalyzeFrames leave in the store, and Watch."""

import asyncio

import fsspec
import pytest

from hosted import eventually, frames_of, hosted, refusal
from keenwatch.config.settings import load_settings
from keenwatch_client import Frame
from peers import Subscriber
from scripted import level_of, pictures, video

LEVELS = [-3, -3, -3, 3, 3, -3, -3, -3]


def frames(levels):
    return [Frame(index / 2, image) for index, image in enumerate(pictures(levels))]


async def test_a_recording_is_stored_with_its_clip_at_any_fsspec_address(tmp_path, database_url):
    folder = f"memory://{tmp_path.name}"
    async with hosted(tmp_path / "a?b%41", quick=False, database=database_url, evidence=folder) as host:
        results = await host.client.analyze(path := video(tmp_path / "yard.mp4", LEVELS))
        (stored,) = [incident async for incident in host.client.incidents(stream=str(path))]
        clip = frames_of(await host.client.clip(stored.incident.id))
        assert await host.decisions(str(path)) == results.decisions
        assert {entry["origin"] for entry in await host.log()} == {"recording"}
        fetched = (await host.client.incident(stored.incident.id)).incident
    fetched.snapshots[0].ClearField("address")
    assert [fetched] == results.incidents
    assert (stored.clip.start_s, stored.clip.end_s) == pytest.approx((1, 14), abs=0.3)
    assert [round(level_of(clip[index])) for index in (0, len(clip) // 2, -1)] == [-3, 3, -3]
    assert fsspec.filesystem("memory").exists(f"{folder}/{stored.clip.address}")


async def test_incidents_are_searched_and_marked(tmp_path, database_url):
    async with hosted(tmp_path / "data", quick=False, database=database_url) as host:

        async def found(**filters):
            return [stored.stream.name async for stored in host.client.incidents(**filters)]

        for name in ("STRAẞE", "100%"):
            results = await host.client.analyze(video(tmp_path / "yard.mp4", LEVELS), stream=name)
        assert await found(text="HAPPENS straße") == ["STRAẞE"]
        assert (await found(text="%"), await found(text="str_sse")) == (["100%"], [])
        for _ in range(2):
            assert (await host.client.mark(results.incidents[0].id)).false_alarm
        assert (await found(false_alarm=True), await found(false_alarm=False)) == (["100%"], ["STRAẞE"])
        assert [entry["false_alarm"] for entry in await host.log(change="marked")] == [True]
        assert (await refusal(host.client.mark("missing")))[0] == "NOT_FOUND"


async def test_the_default_store_is_inside_the_data_folder_and_private(tmp_path):
    data = tmp_path / "a?b%41 c"
    data.mkdir(mode=0o755)
    async with hosted(data):
        private = [path for path in data.iterdir() if path.name != "lock"]
        assert (data / "keenwatch.db").stat().st_size and not any(path.stat().st_mode & 0o077 for path in private)
    assert list(tmp_path.iterdir()) == [data]


async def test_pushed_frames_send_alerts_and_recordings_do_not(tmp_path, receiver, broker):
    with Subscriber(broker) as subscriber:
        async with hosted(tmp_path, quick=False, webhooks=receiver.settings, mqtt=broker.settings) as host:
            await host.client.analyze(video(tmp_path / "yard.mp4", LEVELS))
            assert [event async for event in host.client.frame_events("a/#/+", frames(LEVELS))]
            (saved,) = await host.logged(origin="pushed", change="clip_saved")
            pushed = [entry["cursor"] for entry in await host.log(origin="pushed")]
            for target in (receiver, subscriber):
                await eventually(lambda target=target: len(target.updates) >= len(pushed))
                assert [update["cursor"] for update in target.updates] == pushed
            assert max(map(level_of, frames_of(await host.client.clip(saved["id"])))) > 2
    assert not [message.topic for message in subscriber.messages if "/cameras/" in message.topic]


async def test_an_update_is_stored_before_its_caller_hears_and_a_cancelled_call_closes_its_incident(tmp_path):
    async def endless():
        for frame in frames([3, 3]):
            yield frame
        await asyncio.Event().wait()

    async with hosted(tmp_path, quick=False) as host:
        events = host.client.frame_events("phone", endless())
        opened = await anext(event.incident_update async for event in events if event.HasField("incident_update"))
        assert (await host.client.incident(opened.incident.id)).open
        await events.aclose()
        (closed,) = await host.logged(change="closed")
    assert closed["interrupted"]


async def test_watch_resumes_from_a_cursor_or_starts_from_now(host):
    async def add(name):
        await host.client.add_camera(name, "rtsp://127.0.0.1:1/")
        await host.camera("offline", name)

    for name in "abc":
        await add(name)
    resumed, fresh = host.client.watch(1), asyncio.ensure_future(anext(host.client.watch()))
    assert [(await anext(resumed)).stream.name for _ in "bc"] == ["b", "c"]
    await add("d")
    assert (await anext(resumed)).cursor == 4
    for index in range(60):  # A call that has just been made may not have begun.
        if (await asyncio.wait([fresh], timeout=0.5))[0]:
            break
        await add(f"e{index}")
    assert (await fresh).cursor > 3
    assert (await refusal(host.client.watch(2**64 - 1)))[0] == "OUT_OF_RANGE"


def test_an_evidence_folder_under_home_stays_there_when_ray_changes_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = load_settings(evidence="~/clips")
    monkeypatch.setenv("HOME", str(tmp_path / "ray"))
    assert settings.evidence_url == str(tmp_path / "clips")
