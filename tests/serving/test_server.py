"""One real server for the whole module: Ray, gRPC and SmolVLM2."""

import asyncio
import json
import re
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pyarrow.parquet as pq
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from keenwatch.config.loading import load_profile
from keenwatch.models.hub import fetch
from keenwatch.video.drawn import house_fire
from keenwatch.video.pictures import to_jpeg
from keenwatch_client import AsyncClient, Client, Frame, Results, Rule
from processes import is_loopback, keenwatch, listeners, outward_calls, serving

QUIET, *_, BURNING = house_fire(1)
MAX_STREAMS = 10


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "k.yaml").write_text(f"profile: cpu\nmax_upload_bytes: 3000000\nmax_streams: {MAX_STREAMS}")
    with serving(folder, "--config", folder / "k.yaml", traced=True) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.address) as client:
        yield client


def refusal(events):
    with pytest.raises(grpc.RpcError) as caught:
        list(events)
    return caught.value.code().name, caught.value.details()


def eventually(condition):
    for _ in range(1500):  # Serve can lose a cancellation, and `live.idle_s` then ends the call after a minute.
        if condition():
            return True
        time.sleep(0.1)
    return False


def test_five_deployments_report_their_model_and_health(server, client):
    titles = " ".join(" ".join(process.cmdline()) for process in server.processes())
    assert all(
        f"keenwatch:{name}" in titles for name in ("Coordinator", "Encoder", "Reasoner", "Localizer", "Describer")
    )
    info = client.info()
    assert (info.profile, info.model.split("/")[1], info.limits.max_streams) == (
        "cpu",
        "SmolVLM2-500M-Video-Instruct",
        10,
    )
    with grpc.insecure_channel(server.address) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        assert eventually(
            lambda: check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING
        )


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_grpcurl_lists_and_calls_the_api(server):
    def grpcurl(argument):
        return subprocess.check_output(["grpcurl", "-plaintext", server.address, argument], text=True)

    assert {"keenwatch.v1.KeenwatchService", "grpc.health.v1.Health"} <= set(grpcurl("list").split())
    assert json.loads(grpcurl("keenwatch.v1.KeenwatchService/GetInfo"))["profile"] == "cpu"


def test_the_cluster_and_one_process_agree(server, fire_clip, tmp_path):
    for name, options in (("remote", ["--server", server.address]), ("local", ["--profile", "cpu"])):
        result = keenwatch("analyze", fire_clip, "--out", tmp_path / name, *options)
        assert result.returncode == 0, result.stderr
        (incident,) = map(json.loads, (tmp_path / name / "incidents.jsonl").read_text().splitlines())
        assert (incident["start_s"], incident["end_s"], incident["tags"][0]) == (2, 6, "fire or smoke")
        assert re.search("fire|flame|burn", incident["description"])
        assert incident["boxes"][0]["x1"] < 400 / 640 < incident["boxes"][0]["x2"]
    remote, local = (pq.read_table(tmp_path / name / "decisions.parquet").to_pylist() for name in ("remote", "local"))
    assert remote == [pytest.approx(row, abs=0.01) for row in local]


@pytest.mark.parametrize(("clip", "tag"), [("fights/fi108.mp4", "fight"), ("falls/s1_Fall_13.mp4", "person down")])
def test_real_incidents_get_tags_a_box_and_a_description(client, shared, clip, tag):
    (incident,) = client.analyze(shared / "footage" / clip).incidents_polars().to_dicts()
    assert (incident["tags"][0], incident["verdict"]) == (tag, "described")
    assert len(incident["description"].split()) > 3 and incident["boxes"][0]["confidence"] > 0.5


def test_rules_reach_the_detector_and_the_text_tower_through_the_cluster(client, shared):
    fetch(load_profile("cpu").rules.detector.model)  # Here, since the server must send nothing off the machine.
    rules = [Rule(name="anyone", object="person"), Rule(name="bus", text="a bus is on the street")]
    results = client.analyze(shared / "field/slips/slips005.mp4", rules=rules)
    (incident,) = (incident for incident in results.incidents if incident.rule)
    assert incident.rule == "anyone" and incident.boxes[0].confidence > 0.9
    assert all(decision.margins["bus"] < 0 for decision in results.decisions)


def test_the_caption_scorer_runs_through_the_cluster(client, fire_clip):
    table = client.analyze(fire_clip, scorer="SCORER_CAPTIONS", scores_only=True).decisions_arrow()
    assert table["end_s"].to_pylist() == [4, 6]
    assert re.search("fire|flame|burn", table["caption"][1].as_py()) and 0 < table["score"][1].as_py() < 1


async def test_eight_clients_at_once_keep_their_own_state(server):
    async def one(index):
        image = (QUIET, BURNING)[index % 2]
        async with AsyncClient(server.address) as client:
            frames = [Frame(1000 * index, to_jpeg(image) if index > 3 else image, sequence=index)]
            return Results([e async for e in client.frame_events(f"camera {index}", frames, scores_only=True)])

    for index, results in enumerate(await asyncio.gather(*map(one, range(8)))):
        (decision,) = results.decisions
        assert (results.stream, decision.start_s, decision.sequence) == (f"camera {index}", 1000 * index, index)
        assert len(results.incidents) == index % 2


def test_decisions_arrive_while_the_call_is_open_and_a_malformed_frame_ends_only_its_own(client):
    may_end = threading.Event()

    def frames():
        yield from (Frame(0, QUIET), Frame(2, QUIET))
        may_end.wait(300)

    good = client.frame_events("good", frames())
    assert next(good).decision.end_s == 2
    code, details = refusal(client.frame_events("bad", [Frame(0, b"not a picture")]))
    assert (code, details[:32]) == ("INVALID_ARGUMENT", "frame 0: the image is not a JPEG")
    may_end.set()
    assert [event.decision.end_s for event in good] == [4]


def test_bad_calls_get_the_conventional_codes(server, client, tmp_path):
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "large.mp4").write_bytes(bytes(4_000_000))
    assert refusal(client.video_events(tmp_path / "text.mp4"))[0] == "INVALID_ARGUMENT"
    assert refusal(client.video_events(tmp_path / "large.mp4")) == (
        "RESOURCE_EXHAUSTED",
        "the file is past the upload limit of 3000000 bytes",
    )
    assert refusal(client.frame_events("", []))[0] == "INVALID_ARGUMENT"
    assert refusal(client.frame_events("a", [], context="x" * 301))[0] == "RESOURCE_EXHAUSTED"
    assert refusal(client.frame_events("a", [Frame(0, np.zeros((4000, 4000, 3), np.uint8))]))[0] == "RESOURCE_EXHAUSTED"
    with pytest.raises(FileNotFoundError):
        client.analyze(tmp_path / "missing.mp4")
    assert eventually(lambda: not any((server.data / "uploads").iterdir()))


def test_deadlines_and_cancellation_free_their_slots(server, client, fire_clip):
    never = threading.Event()

    def silence():
        never.wait(300)
        yield from ()

    with ThreadPoolExecutor(MAX_STREAMS + 2) as pool:
        calls = [client.frame_events(str(index), silence(), timeout=15) for index in range(MAX_STREAMS + 2)]
        codes = sorted(code for code, _ in pool.map(refusal, calls))
    never.set()
    assert codes == ["DEADLINE_EXCEEDED"] * MAX_STREAMS + ["RESOURCE_EXHAUSTED"] * 2

    def upload_then_cancel():
        events = client.video_events(fire_clip)
        try:
            return next(events).HasField("progress")
        except grpc.RpcError:
            return False
        finally:
            events.close()

    assert eventually(upload_then_cancel)
    assert eventually(lambda: not any((server.data / "uploads").iterdir()))


def test_every_listener_is_on_loopback(server):
    addresses = listeners(server.processes())
    assert len(addresses) > 10
    assert [address for address in addresses if not is_loopback(address.ip)] == []


def test_ctrl_c_leaves_no_process_and_nothing_was_sent_off_the_machine(server):
    """Last, because it stops the server and reads everything that it did in the tests above."""
    assert server.interrupt() == []
    if server.trace is None:
        pytest.skip("strace is not installed")
    assert outward_calls(server.trace) == []
