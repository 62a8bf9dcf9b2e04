"""What goes wrong for people who run cameras. Each test's name starts with the number of its fault in docs/cameras.md.

Fault 13, a switch of light, is the pipeline's: see test_real_model.py and test_stream.py in tests/analysis.
"""

import asyncio
import base64
import gc
import io
import json
import logging
import threading
import time
import tracemalloc
from urllib.parse import quote

import av
import numpy as np
import pytest
from PIL import Image

from cameras import ALARMING, CALM, HttpCamera, Publisher, jpeg_part
from hosted import assert_tiled, eventually, hosted, refusal
from keenwatch.config.settings import Live
from keenwatch.core.errors import InputError
from keenwatch.video.camera import read_camera
from keenwatch.video.pictures import to_jpeg
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import Site, Subscriber
from processes import free_port
from scripted import ScriptedEngine, level_of, picture, video

Status = pb.Decision


def jpeg_level(snapshot):
    return level_of(np.asarray(Image.open(io.BytesIO(base64.b64decode(snapshot["jpeg"])))))


async def test_01_a_camera_that_goes_silent_on_an_open_socket_is_offline_until_it_sends_again(tmp_path):
    with HttpCamera() as camera:
        async with hosted(tmp_path, live={"stall_s": 1}) as host:
            await host.client.add_camera("door", camera.url)
            await host.scored()
            camera.scene.stalled, connections = True, camera.connections
            await host.camera("offline", detail="sent nothing for 1 s")
            await eventually(lambda: camera.connections > connections)
            camera.scene.stalled = False
            await host.camera("online")
            assert await host.scored()


async def test_02_a_camera_that_reboots_is_retried_and_scored_with_fresh_see_state(tmp_path, mediamtx):
    url = mediamtx.url("reboots")
    # With these constants SEE lifts a weak decision to the level of those before it, so old state would show.
    async with hosted(tmp_path, tuning={"see": {"eta": 0.01, "tau": 1}}) as host:
        await host.client.add_camera("door", url)
        await host.camera("offline", detail="404")
        with Publisher(url, level=ALARMING):
            await host.scored(4)
        await host.camera("offline", detail="404")
        await host.logged("incident", change="closed")
        with Publisher(url, level=1):
            await host.scored(2)
        (gap,), decisions = await host.logged("gap"), await host.decisions()
    assert_tiled(decisions)
    first = next(d for d in decisions if d.start_s >= gap["end_s"] and d.status == Status.STATUS_SCORED)
    assert first.score == pytest.approx(first.margins["q2"], abs=0.1) and first.score < 1.5
    assert gap["reason"] == "the stream ended"
    assert any((d.start_s, d.end_s, d.status) == (gap["start_s"], gap["end_s"], Status.STATUS_GAP) for d in decisions)


async def test_03_timestamps_that_jump_leave_times_monotonic_and_on_the_servers_clock(host):
    started_s = time.time()
    with HttpCamera("h264", first_stamp=10**6) as camera:
        await host.client.add_camera("door", camera.url)
        for first_stamp in (2**31 + 10**6, 10**6, 0):
            await host.scored(2)
            camera.scene.first_stamp = first_stamp
        await host.scored(4)
        decisions = await host.decisions()
        assert camera.connections == 1
    assert_tiled(decisions)
    # A jump that was believed would be hours of samples, and of memory.
    assert started_s <= decisions[0].start_s and decisions[-1].end_s <= time.time() + 1


@pytest.mark.parametrize(("codec", "stamp_rate"), [("mjpeg", 1), ("h264", 6)])
async def test_04_a_false_or_varying_frame_rate_still_gives_a_decision_every_2_s(tmp_path, codec, stamp_rate):
    with HttpCamera(codec, stamp_rate=stamp_rate) as camera:  # It declares 25 frames a second.
        async with hosted(tmp_path, quick=False) as host:
            await host.client.add_camera("door", camera.url)
            await host.camera("online")
            camera.scene.interval_s = 0.3
            await host.scored()
            decisions = await host.decisions()
    assert [round(d.end_s - d.start_s, 3) for d in decisions] == [2] * len(decisions)
    assert decisions[-1].end_s <= time.time() + 1


async def test_05_scoring_and_boxes_survive_a_change_of_resolution(host):
    def burning_corner(index):
        """Still but for its top right quarter, which flickers."""
        image = picture(ALARMING)
        image[:32, 32:] = picture(ALARMING + 1, index)[:32, 32:]
        return image

    with HttpCamera("h264", size=(128, 128)) as camera:
        await host.client.add_camera("door", camera.url)
        await host.scored(2)
        camera.scene.size, camera.scene.draw = (320, 192), burning_corner
        await host.logged("incident", change="opened")
        await host.scored(4)
        camera.scene.draw = None
        reviewed = (await host.logged("incident", change="reviewed"))[-1]
        assert camera.connections == 1
    (box,) = reviewed["boxes"]
    assert Image.open(io.BytesIO(base64.b64decode(reviewed["snapshots"][0]["jpeg"]))).size == (320, 192)
    assert box["x1"] < 0.75 < box["x2"] and box["y1"] < 0.25 < box["y2"]


def _sent(codec, spoil):
    """Four groups of ten pictures as FLV, whose header lets a decoder start without a keyframe."""
    buffer, params = io.BytesIO(), "keyint=10:min-keyint=10:scenecut=0:bframes=0:open-gop=0"
    options = (
        {"x264-params": f"{params}:cabac=0:threads=1"}
        if codec == "libx264"
        else {"x265-params": f"{params}:log-level=none"}
    )
    with av.open(buffer, "w", format="flv") as container:
        stream = container.add_stream(codec, 10, options)
        stream.width = stream.height = 128
        texture = picture(CALM).repeat(2, 0).repeat(2, 1)
        frames = (av.VideoFrame.from_ndarray(np.roll(texture, 3 * i, 1), "rgb24") for i in range(40))
        for index, packet in enumerate(packet for frame in [*frames, None] for packet in stream.encode(frame)):
            if data := spoil(index, bytes(packet)):
                sent = av.Packet(data)
                sent.pts, sent.dts, sent.time_base = packet.pts, packet.dts, packet.time_base
                sent.stream, sent.is_keyframe = stream, packet.is_keyframe
                container.mux(sent)
    return buffer.getvalue()


def _received(stream):
    pictures = []
    with Site({"live": stream}) as site, pytest.raises(InputError, match="the stream ended"):
        for frame in read_camera(site.url + "live", Live(), threading.Event()):
            pictures.append(frame.render(128 * 128).tobytes())
    return pictures


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_06_frames_before_the_first_keyframe_are_not_scored(codec):
    whole = _received(_sent(codec, lambda index, data: data))
    assert len(whole) == 40
    assert _received(_sent(codec, lambda index, data: data if index > 3 else None)) == whole[10:]


def test_06_h265_frames_that_follow_a_lost_one_are_not_scored():
    whole = _received(_sent("libx265", lambda index, data: data))
    assert _received(_sent("libx265", lambda index, data: index != 13 and data)) == whole[:13] + whole[20:]


def test_06_a_torn_jpeg_is_not_scored():
    jpegs = [to_jpeg(picture(CALM, seed)) for seed in range(8)]
    whole = _received(b"".join(map(jpeg_part, jpegs)))
    jpegs[5] = jpegs[5][: len(jpegs[5]) // 2]
    assert _received(b"".join(map(jpeg_part, jpegs))) == whole[:5] + whole[6:]


@pytest.mark.parametrize("torn", [10, 13])
def test_06_a_torn_frame_and_those_predicted_from_it_are_not_scored(torn):
    def lose_the_tail(index, data):
        return data[: len(data) // 2] if index == torn else data

    whole = _received(_sent("libx264", lambda index, data: data))
    assert _received(_sent("libx264", lose_the_tail)) == whole[:torn] + whole[20:]


async def test_06_joining_a_running_camera_raises_no_alarm(host, mediamtx):
    with Publisher(url := mediamtx.url("running")):
        await host.client.add_camera("door", url)
        await host.scored(4)
    assert max(d.score for d in await host.decisions() if d.status == Status.STATUS_SCORED) < CALM + 0.5
    assert not await host.log("incident")


async def test_07_a_password_with_special_characters_works_apart_or_encoded_once(host, mediamtx):
    url, username, password = mediamtx.url("private"), mediamtx.USERNAME, mediamtx.PASSWORD
    assert set("@#%/") <= set(password)
    with Publisher(url):
        await host.client.add_camera("apart", url, username=username, password=password)
        await host.client.add_camera("encoded", url.replace("//", f"//{username}:{quote(password, safe='')}@"))
        await host.client.add_camera("wrong", url, username=username, password="another")
        assert await host.scored(name="apart") and await host.scored(name="encoded")
        assert await host.camera("offline", "wrong", detail="401")


async def test_08_a_password_reaches_no_log_error_alert_or_reply(tmp_path, receiver, caplog, capfd):
    secret, dead = "hunter2secret", f"127.0.0.1:{free_port()}"
    caplog.set_level(logging.DEBUG)
    with Site({f"junk?pw={secret}": b"not video" * 999}) as site:
        urls = [
            f"rtsp://admin:{secret}@{dead}/live",
            f"rtsp://{dead}/user=admin&password={secret}&channel=1",
            f"rtmp://{dead}/live?user=admin&pass={secret}",
            site.url.replace("//", f"//admin:{secret}@") + "missing.m3u8",
            f"{site.url}junk?pw={secret}",
        ]
        async with hosted(tmp_path, webhooks=receiver.settings) as host:
            said = [await host.client.add_camera(f"c{index}", url) for index, url in enumerate(urls)]

            async def all_have_failed():
                return all(camera.detail != "connecting" for camera in await host.client.cameras())

            await eventually(all_have_failed)
            for url in (f"rtsp://admin:{secret}/x@{dead}/", f"rtsp://admin:1#{secret}@{dead}/", f"ftp://a:{secret}@b"):
                said.append(await refusal(host.client.add_camera("bad", url)))
            await eventually(lambda: len(receiver.updates) >= len(urls))
            said += [await host.client.cameras(), await host.client.status(), await host.log(), receiver.updates]
    assert dead in repr(said)
    assert secret not in repr(said) + caplog.text + repr(capfd.readouterr())


class SlowEngine(ScriptedEngine):
    """Takes calls in turn, as a model does, and too slowly for three cameras."""

    turn = None

    async def glance(self, images, priority):
        self.turn = self.turn or asyncio.Lock()
        async with self.turn:
            await asyncio.sleep(0.25)
        return await super().glance(images, priority)


async def test_09_a_slow_model_drops_stale_windows_fairly_and_never_from_a_file(tmp_path):
    names = ["a", "b", "c"]
    with HttpCamera() as camera:
        async with hosted(tmp_path, SlowEngine(), live={"max_delay_s": 0.25}) as host:
            for name in names:
                await host.client.add_camera(name, camera.url)
            for name in names:
                await host.camera("overloaded", name)
            since_s = time.time()
            recording = await host.client.analyze(video(tmp_path / "file.mp4", [CALM], fps=8), scores_only=True)
            found = [await host.decisions(name, since_s=since_s) for name in names]
            newest = await host.scored(name="a")
    assert [d.status for d in recording.decisions] == [Status.STATUS_SCORED] * 8
    counts = [sum(d.status == Status.STATUS_SCORED for d in decisions) for decisions in found]
    assert min(counts) >= max(counts) / 2 > 0
    for decisions in found:
        assert_tiled(decisions)
        assert any(d.status == Status.STATUS_DROPPED and not d.margins for d in decisions)
    assert newest[-1].start_s > found[0][-1].start_s


async def test_10_memory_is_flat_while_every_frame_differs(tmp_path):
    tuning = {"sampling": {"per_second": 100}, "window": {"every_s": 0.02, "spacing_s": 0.02}}
    options = {"tuning": tuning | {"review": {"stretch_s": 0.1}}, "live": {"max_delay_s": 0.05}, "clips": {"fps": 0.5}}
    engine, held = ScriptedEngine(), []
    engine.glanced = engine.levels = engine.encoded = engine.questions = type(
        "Forgetful", (list,), {"append": id, "__iadd__": lambda s, _: s}
    )()
    frame_bytes, decisions = 128 * 128 * 3, 150
    with HttpCamera(size=(128, 128), interval_s=0.005) as camera:
        async with hosted(tmp_path, engine, **options) as host:
            await host.client.add_camera("door", camera.url)
            await host.scored(70)
            tracemalloc.start()
            try:
                for count in (20, decisions):
                    await host.scored(count)
                    readings = []
                    for _ in range(3):  # The least of a few, since queues fill and empty.
                        await host.scored()
                        gc.collect()
                        readings.append(tracemalloc.get_traced_memory()[0])
                    held.append(min(readings))
            finally:
                tracemalloc.stop()
    assert held[1] - held[0] < decisions * frame_bytes / 4


async def test_11_one_long_event_is_one_incident_with_few_notifications(tmp_path, receiver):
    with HttpCamera(level=ALARMING) as camera:
        async with hosted(tmp_path, webhooks=receiver.settings) as host:
            await host.client.add_camera("door", camera.url)
            for level in (ALARMING, -0.2, ALARMING):  # A dip does not end it.
                camera.scene.level = level
                await host.scored(4)
            camera.scene.level = CALM
            await eventually(lambda: {"reviewed", "clip_saved"} <= {u.get("change") for u in receiver.updates})
    updates = [update for update in receiver.updates if update["kind"] == "incident"]
    assert len({update["id"] for update in updates}) == 1
    assert updates[0]["change"] == "opened"
    assert sorted(update["change"] for update in updates) == ["clip_saved", "closed", "opened", "reviewed"]


async def test_12_only_a_scored_incident_is_described_and_its_frames_come_with_the_text(tmp_path, receiver):
    engine = ScriptedEngine()
    with HttpCamera() as camera:
        async with hosted(tmp_path, engine, webhooks=receiver.settings) as host:
            await host.client.add_camera("door", camera.url)
            await host.scored(6)
            assert not engine.prompts
            await host.incident(camera.scene)
            described = await eventually(lambda: [u for u in receiver.updates if u.get("description")])
    assert all(jpeg_level(update["snapshots"][0]) > 2 for update in described)


async def test_14_a_covered_lens_or_a_frozen_picture_changes_the_cameras_state(host, monkeypatch):
    monkeypatch.setattr("keenwatch.core.methods.scene._COVERED_AFTER_S", 0.5)
    monkeypatch.setattr("keenwatch.core.methods.scene._FROZEN_AFTER_S", 1)
    pictures = {"covered": np.zeros((64, 64, 3), np.uint8), "frozen": picture(CALM)}
    with HttpCamera() as camera:
        await host.client.add_camera("door", camera.url)
        for state, image in pictures.items():
            camera.scene.draw = lambda index, image=image: image
            await host.camera(state)
            assert await host.log("camera", state=state)
            camera.scene.draw = None
            await host.camera("online")


async def test_15_each_incident_has_evidence_of_its_own(tmp_path, broker):
    with HttpCamera() as camera, Subscriber(broker) as subscriber:
        async with hosted(tmp_path, mqtt=broker.settings) as host:
            await host.client.add_camera("door", camera.url)
            first, second = await host.incident(camera.scene), await host.incident(camera.scene)
            await eventually(lambda: len(subscriber.payloads("keenwatch/cameras/door/snapshot")) == 2)

    def addresses(updates):
        return {each["address"] for update in updates for each in [*update["snapshots"], update["clip"]] if each}

    assert len(addresses(first)) >= 3 and not addresses(first) & addresses(second)
    shown = [base64.b64decode(updates[0]["snapshots"][0]["jpeg"]) for updates in (first, second)]
    assert subscriber.payloads("keenwatch/cameras/door/snapshot") == shown
    messages = [m for m in subscriber.messages if m.topic.endswith(("/snapshot", "/alarm"))]
    order = [m.payload for m in messages if m.payload in (*shown, b"ON")]
    assert order[0] == shown[0] and b"ON" not in order[2 : order.index(shown[1])]


async def test_16_alerts_wait_for_a_broker_or_webhook_that_is_down(tmp_path, broker, receiver):
    with HttpCamera() as camera, Subscriber(broker) as subscriber:
        async with hosted(tmp_path, mqtt=broker.settings, webhooks=receiver.settings) as host:
            await host.client.add_camera("door", camera.url)
            await eventually(lambda: subscriber.updates)
            receiver.status = 503
            broker.stop()
            await host.incident(camera.scene)

            async def both_are_behind():
                return [part.name for part in (await host.client.status()).parts if part.error and part.waiting] == [
                    "webhook hook",
                    "mqtt",
                ]

            await eventually(both_are_behind)
            receiver.status = 200
            broker.start()
            logged = [entry["update_id"] for entry in await host.log()]
            for target in (receiver, subscriber):
                await eventually(lambda target=target: logged[-1] in [u["update_id"] for u in target.updates])
                assert list(dict.fromkeys(update["update_id"] for update in target.updates))[: len(logged)] == logged


async def test_17_home_assistant_finds_the_true_state_after_a_restart(tmp_path, broker):
    config, alarm = "homeassistant/binary_sensor/keenwatch/door_alarm/config", "keenwatch/cameras/door/alarm"
    with HttpCamera(level=ALARMING) as camera, Subscriber(broker) as before:
        async with hosted(tmp_path, mqtt=broker.settings) as host:
            await host.client.add_camera("door", camera.url)
            await eventually(lambda: before.latest(alarm) == b"ON")
            with Subscriber(broker) as restarted:
                await eventually(lambda: restarted.latest(alarm) == b"ON" and restarted.latest(config))
                await eventually(lambda: restarted.latest("keenwatch/cameras/door/state") == b"online")
                discovered = json.loads(restarted.latest(config))
                assert discovered["state_topic"] == alarm
                await eventually(lambda: restarted.latest(discovered["availability_topic"]) == b"online")
                restarted.client.publish("homeassistant/status", "online")
                await eventually(lambda: len(restarted.payloads(config)) == 2)
        # The last will, which takes a killed process, is checked in test_whole_system.py.
        await eventually(lambda: before.latest("keenwatch/status") == b"offline")
