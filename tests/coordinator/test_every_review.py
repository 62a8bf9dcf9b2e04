"""Every incident gets its review, its picture and its video, whatever becomes of its session."""

import asyncio
import itertools

import pytest

from cameras import ALARMING, CALM, HttpCamera
from hosted import eventually, frames_of, hosted, hosted_apart, together
from keenwatch_client import Frame, Results
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import Subscriber
from scripted import ScriptedEngine, level_of, pictures, video


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("keenwatch.analysis.incidents.review_queue._RETRY_WAITS_S", (0.01, 0.01))
    monkeypatch.setattr("keenwatch.coordinator.late_reviews._POLL_S", 0.05)


def frames(levels):
    return [Frame(index / 2, image) for index, image in enumerate(pictures(levels))]


def telling_levels(failures=0):
    """It describes a frame by its level, after failing a number of times."""
    calls = itertools.count()

    def reply(prompt):
        if next(calls) < failures:
            raise RuntimeError("the model is away")
        return f"Level {round(float(prompt.images[-1].tokens.mean()))}."

    return ScriptedEngine(reply=reply)


async def pushed(host, levels, **options):
    return Results([event async for event in host.client.frame_events("door", frames(levels), **options)])


async def described(host, count):
    async def all_are():
        found = [stored async for stored in host.client.incidents()]
        return found if len(found) == count and all(stored.incident.description for stored in found) else None

    return await eventually(all_are)


async def test_a_review_that_fails_once_is_tried_again_for_its_caller(tmp_path):
    async with hosted(tmp_path, telling_levels(failures=1), quick=False) as host:
        (incident,) = (await pushed(host, [3] * 20, live=False)).incidents
    assert incident.description == "Level 3."


async def test_a_review_that_keeps_failing_is_done_later_and_has_no_verdict_until_then(tmp_path, database_url):
    async with hosted(tmp_path, telling_levels(failures=4), quick=False, database=database_url) as host:
        (heard,) = (await pushed(host, [-3, 3, -3, -3, -3], live=False)).incidents
        (stored,) = await described(host, 1)
        reviewed = await host.log(change="reviewed")
    assert (heard.verdict, heard.description) == (pb.Incident.VERDICT_UNREVIEWED, "")
    assert (stored.incident.description, len(stored.incident.boxes), len(reviewed)) == ("Level 3.", 1, 1)
    assert reviewed[0]["snapshots"][0]["jpeg"] and reviewed[0]["tags"]


async def test_reviews_that_a_live_stream_has_no_room_for_are_done_later(tmp_path):
    engine, levels = telling_levels(), [2, 3, 4] * 4
    engine.may_generate.clear()
    async with hosted(tmp_path, engine, quick=False, live={"max_delay_s": 600}) as host:
        pushing = asyncio.ensure_future(pushed(host, [x for level in levels for x in (level, -3, -3)], live=True))
        await host.logged(change="closed", count=len(levels))
        engine.may_generate.set()
        assert sum(bool(incident.description) for incident in (await pushing).incidents) < len(levels)
        found = await described(host, len(levels))
        assert len(await host.log(change="reviewed")) == len(levels)
    found.sort(key=lambda stored: stored.incident.start_s)
    assert [stored.incident.description for stored in found] == [f"Level {level}." for level in levels]


@pytest.mark.parametrize("options", [{"live": False}, {}], ids=["said so", "outruns the clock"])
async def test_frames_pushed_as_a_recording_wait_for_every_review(tmp_path, options):
    engine = ScriptedEngine()
    generate = engine.generate

    async def slowly(*arguments):
        await asyncio.sleep(0.1)
        return await generate(*arguments)

    engine.generate = slowly
    async with hosted(tmp_path, engine, quick=False) as host:
        results = await pushed(host, [3, -3, -3] * 10, **options)
        assert len(await described(host, 10)) == 10
    assert not options or [incident.description for incident in results.incidents] == ["Something happens."] * 10


@pytest.mark.parametrize("ending", ["removed", "stopped", "killed"])
async def test_an_incident_is_reviewed_after_its_camera_or_its_server_has_gone(tmp_path, ending):
    options = {"live": {"lease_s": 1, "resume_s": 1}, "tuning": {"review": {"stretch_s": 600}}}
    async with together(tmp_path, **options) as group:
        with HttpCamera(level=ALARMING) as camera:
            async with hosted_apart(group) if ending == "killed" else hosted(**group.next_options()) as first:
                await first.client.add_camera("door", camera.url, rules=[pb.Rule(name="fence", text="a climber")])
                await first.logged(change="opened", count=2)

                async def has_clips():
                    return all([stored.clip.address async for stored in first.client.incidents()])

                await eventually(has_clips)
                if ending == "removed":
                    await first.client.remove_camera("door")
                    await first.logged(change="reviewed", count=2)
        found = await described(await group.start(), 2)
    assert ["a climber"] in [stored.incident.tags for stored in found]
    assert all(stored.interrupted and stored.incident.boxes for stored in found)


async def test_scores_only_incidents_are_left_alone(tmp_path):
    engine = ScriptedEngine()
    async with hosted(tmp_path, engine, quick=False) as host:
        await pushed(host, [3, -3, -3], scores_only=True)
        await pushed(host, [3, -3, -3])
        await asyncio.sleep(0.3)
    assert len(engine.prompts) == 1


@pytest.mark.parametrize("is_file", [False, True], ids=["pushed", "uploaded"])
async def test_each_finding_is_kept_with_its_time_its_picture_and_its_video(tmp_path, is_file):
    levels = [-3] + [1] * 45 + [2] * 8 + [-3] * 4
    async with hosted(tmp_path / "data", telling_levels(), quick=False) as host:
        path = video(tmp_path / "yard.mp4", levels, fps=2)
        (heard,) = (await (host.client.analyze(path) if is_file else pushed(host, levels, live=False))).incidents
        await host.logged(change="clip_saved", count=2)
        stored = await host.client.incident(heard.id)
        first, *_, last = stored.incident.findings
        clips = [frames_of(await host.client.clip(heard.id, time_s=finding.end_s)) for finding in (first, last)]
        assert [each.incident.id async for each in host.client.incidents(text="level 1")] == [heard.id]
    assert heard.findings == stored.incident.findings
    assert (first.description, last.description, stored.incident.description) == ("Level 1.", "Level 2.", "Level 2.")
    assert first.end_s <= 14 and last.end_s > 92
    assert [round(max(map(level_of, clip))) for clip in clips] == [1, 2]
    snapshots = {snapshot.time_s: snapshot.jpeg for snapshot in stored.incident.snapshots}
    assert snapshots[first.snapshot_times_s[0]] and snapshots[last.snapshot_times_s[0]]


async def test_a_cancelled_upload_leaves_each_incident_a_picture_a_clip_and_a_review(tmp_path):
    engine = telling_levels()
    engine.may_generate.clear()
    path = video(tmp_path / "yard.mp4", [-3, 2, -3, -3, -3, -3] + [3] * 400, fps=2)
    async with hosted(tmp_path / "data", engine, quick=False) as host:
        events, opened = host.client.video_events(path), 0
        while opened < 2:
            opened += (await anext(events)).incident_update.change == pb.IncidentUpdate.CHANGE_OPENED
        await events.aclose()
        await host.logged(change="closed", count=2)
        assert all([stored.incident.snapshots async for stored in host.client.incidents()])
        engine.may_generate.set()
        found = await described(host, 2)
        clips = [frames_of(await host.client.clip(stored.incident.id)) for stored in found]
    assert [round(max(map(level_of, clip))) for clip in clips] == [3, 2]


async def test_rules_that_fire_together_share_their_clip(tmp_path):
    rules = [pb.Rule(name=f"rule_{number}", text=f"thing {number} happens") for number in range(16)]
    async with hosted(tmp_path, quick=False) as host:
        await pushed(host, [-3, 4, -3, -3, -3], rules=rules, scores_only=True)
        saved = await host.logged(change="clip_saved", count=17)
    assert len({entry["clip"]["address"] for entry in saved}) == 1
    assert len(list(tmp_path.rglob("*.mp4"))) == 2  # With the short one from when they opened.


async def test_marking_an_open_incident_false_ends_it_and_the_next_event_raises_the_alarm(tmp_path, broker):
    alarm = "keenwatch/cameras/door/alarm"
    with HttpCamera(level=1) as camera, Subscriber(broker) as subscriber:
        async with together(tmp_path, mqtt=broker.settings) as group:
            owner = await group.start()
            await owner.client.add_camera("door", camera.url)
            (opened,) = await owner.logged(change="opened")
            await eventually(lambda: subscriber.latest(alarm) == b"ON")
            assert not (await (await group.start()).client.mark(opened["id"])).open
            await eventually(lambda: subscriber.latest(alarm) == b"OFF")
            await owner.scored(8)
            assert len(await owner.log(change="opened")) == 1
            camera.scene.level = 2.2
            await eventually(lambda: subscriber.latest(alarm) == b"ON")
            camera.scene.level = CALM
            closed = await owner.logged(change="closed", count=2)
    assert len({entry["id"] for entry in closed}) == len(closed) == 2
    assert not any(entry["interrupted"] for entry in closed)
