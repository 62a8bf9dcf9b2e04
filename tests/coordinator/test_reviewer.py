"""A model server as the reviewer."""

import asyncio
import itertools
import json

import pytest

from hosted import eventually, hosted
from keenwatch.config.model_server import ModelServer
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.stages.building import server_engine
from keenwatch.video.drawn import house_fire
from keenwatch.video.reader import VideoFile
from keenwatch.video.sampler import Sampler
from keenwatch_client import Client, Frame, Results
from keenwatch_client.results import enum_word
from model_servers import KEY, ScriptedServer
from peers import wait_for
from processes import keenwatch, serving
from scripted import ScriptedEngine, pictures, service, watch

NOW = Priority.SCORING
EVENT = [-3, 3, 3, -3, -3, -3]


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("keenwatch.analysis.incidents.review_queue._RETRY_WAITS_S", (0.01, 0.01))
    monkeypatch.setattr("keenwatch.coordinator.late_reviews._POLL_S", 0.05)
    monkeypatch.setattr("keenwatch.coordinator.reviewer_watch._EVERY_S", 0.05)


async def pushed(host, **options):
    frames = [Frame(index / 2, image) for index, image in enumerate(pictures(EVENT))]
    return Results([event async for event in host.client.frame_events("door", frames, **options)])


async def trouble(host):
    return next(part.error for part in (await host.client.status()).parts if part.name == "reviewer")


async def is_working(host):
    return not await trouble(host)


@pytest.mark.parametrize(("bias", "verdict"), [(0, "confirmed"), (-3.5, "described"), (-6, "dismissed")])
async def test_the_server_gives_the_second_look_the_tags_the_box_and_the_description(bias, verdict):
    with ScriptedServer(bias) as server:
        (incident,) = (await watch(service(local := ScriptedEngine(), reviewer=server.settings), EVENT)).incidents
    assert (enum_word(incident, "verdict"), incident.tags, local.prompts) == (verdict, ["smoke"], [])
    if verdict != "dismissed":
        assert (incident.description, incident.boxes[0].x1) == ("A shed is on fire.", pytest.approx(0.6))


async def test_a_profile_can_put_its_questions_there():
    with ScriptedServer() as server:
        tuning = {"models": {"engine": "server"}}
        host = service(local := ScriptedEngine(), tuning=tuning, raw=True, reviewer=server.settings)
        results = await watch(host, [-2, 2], scores_only=True)
    assert [d.margins["q2"] for d in results.decisions] == pytest.approx([-2, 2], abs=0.2)
    assert (local.questions, host.profile.model_names) == ([], [])


@pytest.mark.parametrize(("bias", "verdict"), [(0, "confirmed"), (-6, "dismissed")])
async def test_a_review_is_done_late_when_the_server_was_away_and_never_shows_an_ignored_region(
    tmp_path, bias, verdict
):
    with ScriptedServer(bias, status=503) as server:
        options = {"reviewer": server.settings, "ignore": [{"x1": 0, "y1": 0, "x2": 0.25, "y2": 1}], "quick": False}
        async with hosted(tmp_path, **options) as host:
            assert [enum_word(each, "verdict") for each in (await pushed(host)).incidents] == ["unreviewed"]
            assert "answered 503" in await eventually(lambda: trouble(host))
            server.status = 200
            (late,) = await host.logged(change="reviewed")
            assert late["verdict"] == verdict
            await eventually(lambda: is_working(host))
            await pushed(host)
    frames = [each for each in server.pictures if each.shape == (64, 64, 3)]
    assert len(frames) > 5 and all(abs(each[:, :12].astype(int) - 128).max() < 25 for each in frames)


async def test_a_server_that_hangs_holds_up_no_decision(tmp_path):
    with ScriptedServer() as server:
        server.may_answer.clear()
        async with hosted(tmp_path, reviewer=server.settings, quick=False, live={"max_delay_s": 600}) as host:
            pushing = [asyncio.ensure_future(pushed(host, live=True))]
            await host.logged(change="closed")
            assert await host.log(change="reviewed") == []
            server.may_answer.set()
            assert (await pushing[0]).incidents[0].description


def test_analyze_says_at_once_that_its_reviewer_is_away(tmp_path, fire_clip):
    with ScriptedServer(status=401) as server:
        (tmp_path / "k.yaml").write_text(json.dumps({"reviewer": server.settings | {"api_key": KEY}}))
        done = keenwatch("analyze", fire_clip, "--config", tmp_path / "k.yaml", "--out", tmp_path / "out")
    assert done.returncode == 1 and "answered 401" in done.stderr.splitlines()[-1] and KEY not in done.stderr


async def test_a_real_server_answers_the_questions_as_the_same_model_does_here(model_server, smolvlm):
    quiet, *_, burning = house_fire(1, quiet_s=1, burning_s=3)
    asked = [Question("Is there fire or smoke? Answer yes or no.", ("Yes", "No"))]

    async def margin(engine, picture):
        [(yes, no)] = await engine.prefix([await engine.encode(picture, NOW)], NOW).ask(asked)
        return yes - no

    served = server_engine(ModelServer(**model_server.settings))
    here, there = [[await margin(engine, each) for each in (quiet, burning)] for engine in (smolvlm, served)]
    assert here[0] < 0 < here[1] and there == pytest.approx(here, abs=1)


def test_a_real_server_reviews_a_real_fire_on_ray_and_does_so_late_when_it_was_down(tmp_path, shared, model_server):
    with VideoFile(shared / "field/fires/fires001.mp4") as video:
        samples = itertools.islice(Sampler(0.5, lambda frame: frame.render(2**18)).over(video), 9)
        frames = [Frame(sample.time_s, sample.picture) for sample in samples]
    tuning = {"review": {"tag_frames": 1, "describe_frames": 1}}  # The server has only these cores.
    (tmp_path / "k.yaml").write_text(json.dumps({"reviewer": model_server.settings, "tuning": tuning}))
    with serving(tmp_path, "--config", tmp_path / "k.yaml") as server, Client(server.address) as client:
        (incident,) = Results(client.frame_events("first", frames)).incidents
        assert incident.tags == ["fire or smoke"] and incident.description and incident.boxes

        model_server.stop()
        (incident,) = Results(client.frame_events("second", frames)).incidents
        assert (incident.kind, enum_word(incident, "verdict")) == ("fire", "unreviewed")
        wait_for(lambda: any("cannot be reached" in part.error for part in client.status().parts))
        model_server.start()
        (late,) = wait_for(lambda: [s for s in client.incidents(stream="second") if s.incident.description], 300)
        assert late.incident.tags == ["fire or smoke"]
        print(late.incident.description)
    log = (tmp_path / "serve.log").read_text()
    assert "The reviewer is" in log and KEY not in log and "Traceback" not in log
