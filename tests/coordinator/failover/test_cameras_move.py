"""Several Coordinators on one store, with cameras."""

import asyncio
import signal
import time

import pytest

from cameras import ALARMING, CALM, HttpCamera
from hosted import assert_tiled, eventually, frames_of, hosted_apart, refusal, together
from keenwatch.core.errors import StoreError
from keenwatch.store import cameras, leases, members
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import Subscriber
from scripted import ScriptedEngine, level_of

NOWHERE = "rtsp://127.0.0.1:1/"
# With these constants SEE lifts a weak decision to the level of those before it, so lost state shows.
LASTING_SEE = {"see": {"eta": 0.01, "tau": 1}}


async def changes(host, incident_id):
    return sorted(entry["change"] for entry in await host.log(id=incident_id))


async def test_a_coordinator_that_stops_hands_over_its_state_incident_and_alerts(
    tmp_path, database_url, receiver, broker
):
    never_describes = ScriptedEngine()
    never_describes.may_generate.clear()
    tuning = LASTING_SEE | {"review": {"stretch_s": 0.5}}
    # With so long a lease, only a handover can free anything.
    options = {"tuning": tuning, "live": {"lease_s": 600}, "webhooks": receiver.settings, "mqtt": broker.settings}
    with HttpCamera() as camera, Subscriber(broker) as subscriber:
        async with together(tmp_path, database_url, **options) as group:
            first = await group.start(never_describes)
            await first.client.add_camera("door", camera.url)
            await first.scored(3)
            camera.scene.level = ALARMING
            (opened,) = await first.logged(change="opened")
            await first.scored(4)
            second = await group.start()
            await group.stop(first)
            camera.scene.level = 1

            (gap,) = await second.logged("gap")
            await second.logged(change="reviewed")
            await eventually(lambda: subscriber.payloads("keenwatch/cameras/door/alarm").count(b"ON") == 2)
            camera.scene.level = CALM
            (saved,) = await second.logged(change="clip_saved")
            await eventually(lambda: saved["update_id"] in [update["update_id"] for update in receiver.updates])
            log, decisions = await second.log(), await second.decisions()
            clip = frames_of(await second.client.clip(opened["id"]))
            # The first window of the event may have been a weak one, with a review of its own.
            assert (await changes(second, opened["id"]))[:4] == ["clip_saved", "closed", "opened", "reviewed"]
    assert {entry["id"] for entry in log if entry["kind"] == "incident"} == {opened["id"]}
    assert saved["start_s"] < gap["start_s"] < gap["end_s"] < saved["end_s"] and not saved["interrupted"]
    assert [entry["state"] for entry in log if entry["kind"] == "camera"] == ["online"]
    assert [update["cursor"] for update in receiver.updates] == list(range(1, len(log) + 1))
    assert_tiled(decisions)
    resumed = next(d for d in decisions if d.start_s >= gap["end_s"])
    assert resumed.score > resumed.margins["q2"] + 1
    assert (
        saved["clip"]["start_s"] < saved["start_s"] and level_of(clip[0]) < -2 and saved["clip"]["end_s"] > gap["end_s"]
    )


async def test_cameras_spread_over_those_that_join_and_any_of_them_manages_all(tmp_path, postgres):
    async with together(tmp_path, postgres.new_database(), max_cameras=6, live={"lease_s": 2}) as group:
        hosts = [await group.start()]
        for name in "abcdef":
            await hosts[0].client.add_camera(name, NOWHERE)
        await eventually(lambda: hosts[0].system.load == 6)
        hosts += [await group.start(), await group.start()]
        await eventually(lambda: [host.system.load for host in hosts] == [2, 2, 2])
        assert (await refusal(hosts[2].client.add_camera("g", NOWHERE)))[0] == "RESOURCE_EXHAUSTED"
        assert set(await hosts[1].system.reports()) == {host.system.member.id for host in hosts}

        with HttpCamera() as camera:
            await hosts[1].client.update_camera("a", source=pb.CameraSource(url=camera.url))
            await hosts[2].scored(name="a")
            for host in hosts:
                assert (await host.client.picture("a")).jpeg.startswith(b"\xff\xd8")
                assert (await refusal(host.client.picture("b")))[0] == "NOT_FOUND"
            assert camera.connections == 1
        for name in "abcdef":
            await hosts[2].client.remove_camera(name)
        await eventually(lambda: not any(host.system.load for host in hosts))


async def test_one_coordinator_delivers_and_all_report_its_trouble(tmp_path, receiver):
    async with together(tmp_path, webhooks=receiver.settings, live={"lease_s": 2}) as group:
        hosts = [await group.start(), await group.start()]
        watched = hosts[0].client.watch(0)
        for index in range(6):
            await hosts[index % 2].client.add_camera(f"c{index}", NOWHERE)
            assert (await anext(watched)).stream.name == f"c{index}"
        await eventually(lambda: len(receiver.updates) >= 6)
        receiver.status = 503
        await hosts[0].client.remove_camera("c0")

        async def both_say_so():
            return all([(await host.client.status()).parts[-1].error == "it answers 503" for host in hosts])

        await eventually(both_say_so)
    assert [update["cursor"] for update in receiver.updates] == list(range(1, 7))


async def test_an_owner_that_is_paused_past_its_lease_writes_nothing(tmp_path, database_url):
    options = {"live": {"lease_s": 2}}
    with HttpCamera(level=ALARMING) as camera:
        async with together(tmp_path, database_url, **options) as group, hosted_apart(group) as paused:
            await paused.client.add_camera("door", camera.url)
            (opened,) = await paused.logged(change="opened")
            # This one adds 2 to every margin, which tells its decisions from the other's.
            heir = await group.start(ScriptedEngine(lambda text: 2))
            database = heir.system.store.database
            # On SQLite, a process that is paused inside a write would keep the file's lock.
            await database.write(lambda _: paused.process.send_signal(signal.SIGSTOP) or time.sleep(0.1))
            (gap,) = await heir.logged("gap")
            await heir.scored(2)
            assert await database.read(members.living) == [heir.system.member.id]
            paused.process.send_signal(signal.SIGCONT)

            async def has_rejoined():
                return len(await database.read(members.living)) == 2

            await eventually(has_rejoined)
            await heir.scored(4)
            camera.scene.level = -5
            await heir.logged(change="clip_saved")
            await heir.logged(change="reviewed")
            decisions = await heir.decisions()
            assert await changes(heir, opened["id"]) == ["clip_saved", "closed", "opened", "reviewed"]
            assert len(await heir.log(change="opened")) == len(await heir.log("gap")) == 1
    assert_tiled(decisions)
    asked = [d for d in decisions if d.start_s >= gap["end_s"] and d.margins.get("glance", 0) > 2]
    assert asked and all(d.margins["q2"] > 4.5 for d in asked)


async def test_an_incident_that_nobody_can_resume_is_closed_as_interrupted(tmp_path):
    async with together(tmp_path, live={"resume_s": 1}) as group:
        with HttpCamera(level=ALARMING) as camera:
            first = await group.start()
            await first.client.add_camera("door", camera.url)
            (opened,) = await first.logged(change="opened")
            await group.stop(first)
        (closed,) = await (await group.start()).logged(change="closed")
    assert (closed["id"], closed["interrupted"]) == (opened["id"], True)


async def test_a_failure_of_the_model_keeps_the_incident(tmp_path):
    failures = []

    def fail_on_request(text):
        if failures:
            raise failures.pop()
        return 0

    with HttpCamera(level=ALARMING) as camera:
        async with together(tmp_path) as group:
            host = await group.start(ScriptedEngine(fail_on_request))
            await host.client.add_camera("door", camera.url, scores_only=True)
            (opened,) = await host.logged(change="opened")
            failures.append(RuntimeError("out of memory"))
            (gap,) = await host.logged("gap", reason="the analysis failed")
            await host.scored()
            camera.scene.level = CALM
            (closed,) = await host.logged(change="closed")
    assert (closed["id"], closed["interrupted"]) == (opened["id"], False) and closed["end_s"] > gap["end_s"]


async def test_an_outage_longer_than_the_lease_moves_nothing_and_loses_nothing(tmp_path, postgres):
    with HttpCamera() as camera:
        async with together(tmp_path, postgres.new_database(), live={"lease_s": 3}) as group:
            hosts = [await group.start(), await group.start()]
            database = hosts[0].system.store.database
            for name in "ab":
                await hosts[0].client.add_camera(name, camera.url)
                await hosts[0].scored(name=name)
            before = await database.read(leases.holders, "camera")
            postgres.stop()
            try:
                await asyncio.sleep(3.5)
            finally:
                await asyncio.to_thread(postgres.start)
            for name in await database.read(cameras.listed):
                await hosts[1].scored(name=name)
                assert_tiled(await hosts[1].decisions(name))
            assert await database.read(leases.holders, "camera") == before
            assert not await hosts[0].log("gap")
    assert len({holder.member for holder in before.values()}) == 2


async def test_a_process_that_hangs_inside_a_transaction_loses_its_locks(tmp_path, postgres, monkeypatch):
    monkeypatch.setattr("keenwatch.store.database._IDLE_TRANSACTION_MS", 1000)
    async with together(tmp_path, postgres.new_database()) as group:
        host = await group.start()
        hanging = host.system.store.database.transaction()
        cameras.add(hanging.__enter__(), "never", NOWHERE, pb.StreamOptions(), 9)
        await host.client.add_camera("door", NOWHERE)
        assert [camera.name for camera in await host.client.cameras()] == ["door"]
        with pytest.raises(StoreError):
            hanging.__exit__(None, None, None)
