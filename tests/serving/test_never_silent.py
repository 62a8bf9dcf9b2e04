"""One server on real Ray, whose stages stop and whose clients stall. With `-s` it prints what it measures.

`KEENWATCH_LIVE__STUCK_S=15` gives the times of the default settings.
"""

import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import httpx
import numpy as np
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from cameras import HttpCamera
from keenwatch.core.telemetry.readings import Readings
from keenwatch.models import turns
from keenwatch.serving.ray_folder import ray_folder
from keenwatch_client import Client, Frame
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb
from keenwatch_client.v1.keenwatch_pb2_grpc import KeenwatchServiceStub
from peers import wait_for
from processes import KEENWATCH, keenwatch, scored_since, scripted_serving
from scripted import picture

STUCK_S = float(os.environ.get("KEENWATCH_LIVE__STUCK_S", 6))
IDLE_S = 5
WATCHERS = 60
STAGES = ("Encoder", "Reasoner", "Localizer", "Describer")
MEMORY_CAP = 250e6


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return tmp_path_factory.mktemp("faults")


@pytest.fixture(scope="module")
def server(tmp_path_factory, faults):
    settings = {"live": {"stuck_s": STUCK_S, "idle_s": IDLE_S}, "max_watchers": WATCHERS, "max_streams": 2}
    env = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}  # It turns turns off.
    folder = tmp_path_factory.mktemp("server")
    with (
        HttpCamera() as camera,
        scripted_serving(folder, settings, env=env, always_asks=True, faults=str(faults)) as server,
    ):
        with Client(server.address) as client:
            client.add_camera("door", camera.url)
        yield server


@pytest.fixture
def client(server):
    with Client(server.address) as client:
        wait_until_well(server, client)
        yield client


@contextmanager
def fault(path, text=""):
    path.with_name("draft").write_text(text)
    path.with_name("draft").rename(path)
    try:
        yield
    finally:
        path.unlink()


def errors(client):
    return {part.name: part.error for part in client.status().parts if part.error}


def is_serving(server):
    with grpc.insecure_channel(server.address) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    return answer.status == answer.SERVING


def camera_state(client):
    return enum_word(client.cameras()[0], "state")


def replicas(server):
    return {stage: server.replicas(stage) for stage in STAGES}


def wait_until_well(server, client):
    since_s = time.time()
    wait_for(lambda: scored_since(client, "door", since_s) and not errors(client) and is_serving(server))
    wait_for(lambda: camera_state(client) in ("online", "overloaded"))


def seconds_until(**conditions):
    started_s, found = time.monotonic(), {}

    def all_have_held():
        for name in conditions.keys() - found.keys():
            if conditions[name]():
                found[name] = round(time.monotonic() - started_s, 1)
        time.sleep(0.2)
        return len(found) == len(conditions)

    wait_for(all_have_held)
    print(found)


def wait_until_everything_says_so(server, client):
    seconds_until(
        status=lambda: errors(client).keys() == {"Reasoner"},
        health=lambda: not is_serving(server),
        metric=lambda: Readings(client.metrics()).by("part", "part_up")["Reasoner"] == 0,
        console=lambda: "Trouble with Reasoner" in httpx.get(server.console, trust_env=False, timeout=30).text,
        camera=lambda: camera_state(client) == "unscored",
    )


def assert_only_the_reasoner_is_replaced(server, client, before):
    started_s = time.monotonic()
    wait_until_well(server, client)
    print(f"scoring again after a further {time.monotonic() - started_s:.1f} s")
    after = replicas(server)
    assert [stage for stage in STAGES if after[stage] != before[stage]] == ["Reasoner"]
    assert not set(before["Reasoner"]) & set(after["Reasoner"])


def test_a_healthy_camera_is_never_announced_as_offline(client):
    assert enum_word(next(client.watch(0)).camera, "state") == "online"


def test_long_steps_and_an_overload_are_no_fault(server, client, faults):
    before, until_s = replicas(server), time.monotonic() + 2 * STUCK_S
    with fault(faults / "slow", str(STUCK_S * 2 / 3)):
        while time.monotonic() < until_s:
            assert not errors(client) and is_serving(server)
            time.sleep(0.5)
        wait_for(lambda: camera_state(client) == "overloaded")
    assert replicas(server) == before


def test_a_step_that_hangs_in_its_turn_is_reported_and_only_its_replica_is_replaced(server, client, faults):
    before = replicas(server)
    with fault(faults / "hang"):
        wait_until_everything_says_so(server, client)
        page = httpx.get(f"{server.console}cameras/door", trust_env=False, timeout=30).text
        assert "This camera is not being scored" in page
    assert_only_the_reasoner_is_replaced(server, client, before)


def test_a_sticky_device_error_gets_the_replica_replaced_and_the_call_sent_again(server, client, faults):
    before, cursor = replicas(server), client.status().cursor
    with fault(faults / "break"):
        seconds_until(status=lambda: "stopped working" in errors(client).get("Reasoner", ""))
    assert_only_the_reasoner_is_replaced(server, client, before)
    updates = client.watch(cursor)
    states = [next(updates).camera.state for _ in range(cursor, client.status().cursor)]
    assert pb.Camera.STATE_OFFLINE not in states


def test_a_paused_stage_is_reported_and_status_fails_while_no_replacement_can_start(server, client, faults):
    before = replicas(server)
    with fault(faults / "refuse-to-start"):
        os.kill(before["Reasoner"][0], signal.SIGSTOP)
        wait_until_everything_says_so(server, client)
        wait_for(lambda: errors(client) == {"Reasoner": "no Reasoner is running"})
        status = keenwatch("status", "--server", server.address)
        assert status.returncode == 1 and "no Reasoner is running" in status.stdout
    assert_only_the_reasoner_is_replaced(server, client, before)


def test_a_paused_coordinator_fails_health_and_status(server, client):
    (coordinator,) = server.replicas("Coordinator")
    os.kill(coordinator, signal.SIGSTOP)
    try:
        with subprocess.Popen([*KEENWATCH, "status", "--server", server.address]) as status:
            seconds_until(health=lambda: not is_serving(server), status=lambda: status.poll() == 1)
    finally:
        os.kill(coordinator, signal.SIGCONT)


def noisy_incidents(count):
    """Noise makes large snapshots."""
    for index in range(8 * count):
        image = np.random.default_rng(index).integers(0, 256, (512, 512, 3), np.uint8)
        image[..., 0] = picture(3 if index % 8 < 3 else -3)[0, 0, 0]
        yield Frame(2.0 * index, image)


def temporary_folder(server):
    return Path(psutil.Process(server.replicas("Coordinator")[0]).environ()[turns.VARIABLE])


def footprint(server):
    """The server's memory, and what Ray has spilled to disk."""
    spilled = sum(file.stat().st_size for file in temporary_folder(server).glob("session_2*/*spill*/**/*"))
    return spilled + sum(process.memory_info().rss for process in server.processes())


def test_watch_calls_that_never_read_cost_a_bounded_amount_and_lose_their_slots(server, client):
    assert list(client.frame_events("noise", noisy_incidents(26), live=False))
    head, updates = client.status().cursor, client.watch(0, snapshots=True)
    log_bytes = sum(next(updates).ByteSize() for _ in range(head))
    updates.close()
    assert WATCHERS * log_bytes > 3 * MEMORY_CAP
    before, growth = footprint(server), 0
    with grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)]) as channel:
        stub, request = KeenwatchServiceStub(channel), pb.WatchRequest(since=0, snapshots=True)
        calls = [stub.Watch(request, timeout=120) for _ in range(WATCHERS)]
        until_s = time.monotonic() + 2 * IDLE_S
        while time.monotonic() < until_s:
            growth = max(growth, footprint(server) - before)
            assert growth < MEMORY_CAP
            time.sleep(0.2)
        print(f"{WATCHERS} unread calls on a log of {log_bytes / 1e6:.0f} MB took {growth / 1e6:.0f} MB")

        def has_a_slot():
            try:
                return next(client.watch(0))
            except grpc.RpcError:
                return False

        wait_for(has_a_slot)
        with pytest.raises(grpc.RpcError, match="the client has read nothing"):
            list(calls[0])


def test_a_silent_stream_and_stalled_uploads_give_up_their_slots(server, client):
    with ExitStack() as stack:
        stub = KeenwatchServiceStub(stack.enter_context(grpc.insecure_channel(server.address)))
        over = threading.Event()
        stack.callback(over.set)

        def stalling(request):
            yield request
            over.wait(120)

        calls = [
            stub.AnalyzeFrames(stalling(pb.AnalyzeFramesRequest(options={"stream": "silent"})), timeout=90),
            stub.AnalyzeVideo(stalling(pb.AnalyzeVideoRequest(options={"stream": "a.mp4"}, chunk=b"a")), timeout=90),
        ]
        for call in calls:
            assert (call.code().name, call.details()) == ("DEADLINE_EXCEEDED", "the client has sent nothing for 5 s")
        address = urlsplit(server.console)
        browser = stack.enter_context(socket.create_connection((address.hostname, address.port), 90))
        head = f"POST /recordings?name=a.mp4 HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: 100\r\n\r\na"
        browser.sendall(head.encode())
        assert browser.recv(12) == b"HTTP/1.1 408"
        assert list(client.frame_events("next", [Frame(0, picture(-3))]))
    assert not any((server.data / "uploads").iterdir())


def test_a_killed_server_s_folder_goes_at_the_next_start(server):
    """Last, because it kills the server."""
    folder = temporary_folder(server)
    with ray_folder():
        assert folder.is_dir()
    server.kill()
    with ray_folder():
        assert not folder.exists()
