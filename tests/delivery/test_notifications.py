"""Notify targets in a running Coordinator."""

import asyncio
import json
import re
import threading
import time
import uuid

import pytest

from cameras import HttpCamera
from hosted import eventually, hosted, together
from keenwatch.core.errors import InputError
from keenwatch.core.telemetry.readings import Readings
from keenwatch.delivery.notify.sender import Sender
from keenwatch.serving.launch import running
from keenwatch.store import incidents, log
from keenwatch.store.streams import camera_stream
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import Subscriber
from scripted import service

NOWHERE = "rtsp://127.0.0.1:1/"
CONSOLE = "https://watch.example.com"
SWITCH = "keenwatch/cameras/door/notifications"


def guard(ntfy, **target):
    return {"public_url": CONSOLE, "notify": {"guard": {"url": ntfy.apprise_url, **target}}}


def titles(ntfy):
    return [re.sub(r", (\d+ \w+ )?\d\d:\d\d$", "", message.title) for message in ntfy.messages]


async def happen(host, kind, camera="door", ago_s=0):
    incident = pb.Incident(id=uuid.uuid4().hex, kind=kind, opened_s=time.time() - ago_s)
    entry = incidents.new_entry(camera_stream(camera), incident.id, pb.IncidentUpdate.CHANGE_OPENED)
    await host.system.store.write(incidents.record, entry, incident)


async def part(host):
    return (await host.client.status()).parts[-1]


async def caught_up(host):
    async def is_caught_up():
        return not ((state := await part(host)).waiting or state.error)

    await eventually(is_caught_up)


async def test_an_incident_is_one_message_and_webhooks_and_mqtt_carry_its_kind_and_link(
    tmp_path, ntfy, receiver, broker
):
    others = {"webhooks": receiver.settings, "mqtt": broker.settings}
    with HttpCamera() as camera, Subscriber(broker) as subscriber:
        async with hosted(tmp_path, **guard(ntfy), **others) as host:
            await host.client.add_camera("door", camera.url)
            await host.scored(4)
            camera.scene.level = 3
            await eventually(lambda: subscriber.latest("keenwatch/cameras/door/alarm") == b"ON")
            kind = subscriber.latest("keenwatch/cameras/door/kind").decode()
            camera.scene.level = -3
            await host.logged(change="clip_saved")
            await caught_up(host)
            await eventually(lambda: subscriber.latest("keenwatch/cameras/door/kind") == b"none")
            (opened,), readings = await host.log(change="opened"), Readings(await host.client.metrics())
    (message,), link = ntfy.messages, f"{CONSOLE}/incidents/{opened['id']}"
    assert ": door, " in message.title and message.text == link and message.picture.startswith(b"\xff\xd8")
    assert readings.total("alert_delay_seconds_count", target="notify guard") >= 1
    for updates in (receiver.updates, subscriber.updates):
        (heard,) = [update for update in updates if update.get("change") == "opened"]
        assert (heard["link"], heard["incident_kind"]) == (link, kind)


async def test_a_failing_target_shows_in_status_and_its_backlog_is_one_summary_after_a_restart(tmp_path, ntfy, caplog):
    ntfy.status = 503
    async with hosted(tmp_path, **guard(ntfy)) as host:
        for kind, camera in [("fire", "door"), ("fall", "hall"), ("fire", "yard")]:
            await happen(host, kind, camera)
        await eventually(lambda: ntfy.refused > 1)
        state, shown = await part(host), str(await host.client.status()) + await host.client.metrics()
    assert (state.name, state.error, state.waiting) == ("notify guard", "it answers 503", 3)
    assert "503" in caplog.text and not re.search(f"hunter2|{ntfy.TOPIC}|{ntfy.address}", shown + caplog.text)
    ntfy.status = 200
    async with hosted(tmp_path, **guard(ntfy)) as host:
        await caught_up(host)
        await happen(host, "crash")
        await caught_up(host)
    assert titles(ntfy) == ["3 delayed alerts: fire and fall", "Crash: door"]


async def test_another_coordinator_repeats_nothing_and_knows_what_was_held(tmp_path, database_url, ntfy):
    async with together(tmp_path, database_url, **guard(ntfy, cooldown_s=300)) as group:
        first = await group.start()
        for ago_s in (400, 390, 380):
            await happen(first, "fire", ago_s=ago_s)
            await caught_up(first)
        second = await group.start()
        await group.stop(first)
        await happen(second, "fire", ago_s=370)
        await happen(second, "fire")
        await caught_up(second)
    assert titles(ntfy) == ["Fire: door"] * 2 and "3 more (fire)" in ntfy.messages[1].text


async def test_a_message_that_is_on_its_way_at_a_stop_is_not_sent_again(tmp_path, ntfy, monkeypatch):
    sending, stopping, send = threading.Event(), threading.Event(), Sender.send
    monkeypatch.setattr(Sender, "send", lambda *given: (sending.set(), stopping.wait(), send(*given))[-1])
    async with hosted(tmp_path, **guard(ntfy)) as host:
        await happen(host, "fire")
        await eventually(sending.is_set)
        asyncio.get_running_loop().call_later(0.2, stopping.set)
        await host.system.hand_over()
        assert await host.system.store.database.read(log.place, "notify guard") == 1
    assert titles(ntfy) == ["Fire: door"]


async def test_a_camera_that_was_already_offline_is_told_once_and_again_when_it_is_back(tmp_path, ntfy):
    async with hosted(tmp_path) as host:
        await host.client.add_camera("door", NOWHERE)
        await host.camera("offline")
    async with hosted(tmp_path, **guard(ntfy, offline_s=1)) as host:
        await eventually(lambda: ntfy.messages)
    with HttpCamera() as camera:
        async with hosted(tmp_path, **guard(ntfy, offline_s=1)) as host:
            await host.client.update_camera("door", source=pb.CameraSource(url=camera.url))
            await host.camera("online")
            await caught_up(host)
    assert titles(ntfy) == ["Offline: door", "Back: door"]


async def test_home_assistants_switch_pauses_one_camera_and_outlives_its_coordinator(
    tmp_path, database_url, ntfy, broker
):
    with Subscriber(broker) as assistant:
        assistant.client.publish(f"{SWITCH}/set", "ON", qos=1, retain=True).wait_for_publish()  # An old command.
        async with together(tmp_path, database_url, mqtt=broker.settings, **guard(ntfy, offline_s=None)) as group:
            first = await group.start()
            await first.client.add_camera("door", NOWHERE)
            await eventually(lambda: assistant.latest(SWITCH) == b"ON")
            config = json.loads(assistant.latest("homeassistant/switch/keenwatch/door_notifications/config"))
            assistant.client.publish("keenwatch/cameras/unknown/notifications/set", "OFF", qos=1)
            assistant.client.publish(config["command_topic"], "OFF", qos=1)
            await eventually(lambda: assistant.latest(config["state_topic"]) == b"OFF")
            await group.stop(first)
            second = await group.start()
            await eventually(lambda: len(assistant.payloads(SWITCH)) == 3)
            await happen(second, "fire")
            await happen(second, "fire", "unknown")
            await caught_up(second)
            assistant.client.publish(config["command_topic"], "ON", qos=1)
            await eventually(lambda: assistant.payloads(SWITCH) == [b"ON", b"OFF", b"OFF", b"ON"])
            await happen(second, "fire")
            await caught_up(second)
    assert titles(ntfy) == ["Fire: unknown", "Fire: door"]


def test_a_server_does_not_start_with_an_address_that_cannot_work(tmp_path):
    settings = service(data=tmp_path, notify={"guard": {"url": "hunter2://127.0.0.1:1"}})._settings
    with pytest.raises(InputError, match=r"^notify guard: its url is not an address"), running(settings):
        pass
