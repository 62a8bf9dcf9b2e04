"""Marks, kinds and a camera's memory, through the API and the store."""

import asyncio

from cameras import CALM, HttpCamera
from hosted import eventually, hosted, refusal, together
from keenwatch.store import memories
from keenwatch.store.streams import camera_stream
from keenwatch_client import Frame, Results
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine, picture, pictures


def one_scene(level, index):
    """A light in its middle blinks, so that no answer is reused."""
    image = picture(level, 7)
    image[30:32, 30:32, 2] = 255 * (index % 2)
    return image


def resembling(kind):
    engine = ScriptedEngine()
    engine.kind = kind
    return engine


async def pushed(host, level, name="door"):
    frames = [Frame(index / 2, one_scene(level, index)) for index in range(8)]
    return Results([event async for event in host.client.frame_events(name, frames, scores_only=True)])


async def test_a_mark_holds_for_its_name_after_a_restart_until_it_is_undone_or_outweighed(tmp_path, database_url):
    options = {"quick": False, "database": database_url}
    async with hosted(tmp_path / "data", **options) as host:
        (first,), (second,) = (await pushed(host, 1)).incidents, (await pushed(host, 1)).incidents
        await host.client.mark(first.id)
    async with hosted(tmp_path / "data", **options) as host:
        quieted = await pushed(host, 1)
        assert not quieted.incidents and all(decision.changed_by_mark for decision in quieted.decisions)
        assert sum(decision.changed_by_mark for decision in await host.decisions()) == len(quieted.decisions)
        assert (await pushed(host, 1, "gate")).incidents and (await pushed(host, 3)).incidents

        assert (await host.client.mark(second.id, real=True)).real
        assert (await pushed(host, 1)).incidents
        await host.client.mark(second.id, false_alarm=False)
        assert not (await pushed(host, 1)).incidents
        await host.client.mark(first.id, false_alarm=False)
        assert not any(decision.changed_by_mark for decision in (await pushed(host, 1)).decisions)

        both = pb.MarkIncidentRequest(id=first.id, false_alarm=True, real=True)
        assert (await refusal(host.client._call("MarkIncident", both)))[0] == "INVALID_ARGUMENT"
        marked = [(entry["false_alarm"], entry["real"]) for entry in await host.log(change="marked")]
    assert marked == [(True, False), (False, True), (False, False), (False, False)]


async def test_a_mark_reaches_a_running_camera_on_another_coordinator(tmp_path):
    with HttpCamera(level=1) as camera:
        camera.scene.draw = lambda index: one_scene(camera.scene.level, index)
        async with together(tmp_path) as group:
            owner = await group.start()
            await owner.client.add_camera("door", camera.url)
            (opened,) = await owner.logged(change="opened")
            await (await group.start()).client.mark(opened["id"])

            async def is_quieted():
                latest = (await owner.client.cameras())[0].latest
                return latest.changed_by_mark and latest.score < 0

            await eventually(is_quieted)
            for level in (CALM, 1):
                camera.scene.level = level
                await owner.scored(6)
            assert len(await owner.log(change="opened")) == 1


async def test_a_cameras_memory_outlives_a_restart_and_goes_with_the_camera(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr("keenwatch.coordinator.camera_supervisor._SAVE_EVERY_S", 0)
    tuning = {"glance": {"memory": {"after_s": 0.5}}}
    options = {"database": database_url, "tuning": tuning, "live": {"resume_s": 0.1}}
    with HttpCamera(draw=lambda index: one_scene(0.8, index)) as camera:
        async with hosted(tmp_path / "data", resembling("crash"), **options) as host:
            await host.client.add_camera("door", camera.url)
            (opened,) = await host.logged(change="opened")
            await host.logged(change="closed")
            await host.scored(4)
        await asyncio.sleep(0.2)
        async with hosted(tmp_path / "data", resembling("crash"), **options) as host:
            await host.scored(3)
            assert await host.log(change="opened") == [opened]
            await host.client.remove_camera("door")
            assert not await host.system.store.database.read(memories.load, camera_stream("door").id)
    assert (opened["kind"], opened["incident_kind"]) == ("incident", "crash")


async def test_another_kind_of_event_inside_an_incident_gets_a_finding_of_its_own(tmp_path):
    engine, decided = resembling("fall"), []

    async def frames():
        for index, image in enumerate(pictures([2] * 20)):
            if index == 49:
                await eventually(lambda: len(decided) == 12)
                engine.kind = "fight"
            yield Frame(index / 2, image)

    async with hosted(tmp_path, engine, quick=False) as host:
        results = Results()
        async for event in host.client.frame_events("door", frames(), live=False):
            results.add(event)
            decided = results.decisions
    (incident,) = results.incidents
    assert [finding.start_s for finding in incident.findings] == [0, 24]
