"""Real Ray with scripted stages: each kind of replica is killed while a camera and a pushed stream are in incidents."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import psutil

from cameras import ALARMING, CALM, HttpCamera
from hosted import assert_tiled
from keenwatch_client import Client, Frame, Results
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import wait_for
from processes import scripted_serving
from scripted import picture

RESUMES_WITHIN_S = 30
SETTINGS = {
    "replicas": {"coordinator": {"count": 2}},
    "tuning": {"window": {"every_s": 1, "spacing_s": 1}, "incidents": {"hold_s": 1}},
    "live": {"lease_s": 5, "stall_s": 30, "longest_retry_s": 1},
}


def owner_of(camera, server):
    """The Coordinator that is connected to it."""
    port = int(camera.url.split(":")[2].partition("/")[0])
    for process in map(psutil.Process, server.replicas("Coordinator")):
        if any(connection.raddr and connection.raddr.port == port for connection in process.net_connections()):
            return process
    return None


def test_streams_and_incidents_outlive_each_kind_of_replica(tmp_path, postgres, receiver):
    settings = SETTINGS | {"database": postgres.new_database(), "webhooks": receiver.settings}
    is_over, events = threading.Event(), []
    with (
        HttpCamera(level=ALARMING) as camera,
        scripted_serving(tmp_path, settings) as server,
        Client(server.address) as client,
        ThreadPoolExecutor(1) as pool,
    ):

        def frames():
            """Like a camera with a buffer: it loses none while the client is reconnecting."""
            for index, due_s in enumerate(itertools.count(time.time(), 0.5)):
                if is_over.wait(max(0, due_s - time.time())):
                    return
                yield Frame(due_s, picture(camera.scene.level, index))

        def push():
            for event in client.frame_events("phone", frames(), live=True):
                events.append(event)

        def scored_since(since_s, name):
            with suppress(grpc.RpcError):  # The call may have gone to the replica that has just died.
                found = client.decisions(stream=name, since_s=since_s)
                return any(each.decision.status == pb.Decision.STATUS_SCORED for each in found)

        def survive(what, *pids):
            assert pids
            for pid in pids:
                psutil.Process(pid).kill()
            since_s = time.time()
            wait_for(lambda: all(scored_since(since_s, name) for name in ("door", "phone")), RESUMES_WITHIN_S)
            print(f"scoring resumed {time.time() - since_s:.1f} s after killing {what}")

        pushing = pool.submit(push)
        try:
            client.add_camera("door", camera.url)
            wait_for(lambda: sum(update.get("change") == "opened" for update in receiver.updates) == 2)
            for stage in ("Localizer", "Describer", "Encoder", "Reasoner"):
                survive(f"the {stage}", *server.replicas(stage))
            survive("Serve's proxy", *(p.pid for p in server.processes() if "ProxyActor" in p.name()))
            killed_s = time.time()
            survive("the camera's Coordinator", owner_of(camera, server).pid)
            wait_for(lambda: len(server.replicas("Coordinator")) == 2)
            survive("every Coordinator", *server.replicas("Coordinator"))
            camera.scene.level = CALM
            wait_for(lambda: sum(update.get("change") == "clip_saved" for update in receiver.updates) >= 2)
        finally:
            is_over.set()
        pushing.result()
        wait_for(lambda: all(each.incident.description for each in client.incidents()))
        incidents = {each.stream.name: each for each in client.incidents()}
        assert len(list(client.incidents())) == 2
        door, phone = ([each.decision for each in client.decisions(stream=name)] for name in ("door", "phone"))
        head = client.status().cursor
        wait_for(lambda: receiver.updates[-1]["cursor"] >= head)

    announced = list({update["update_id"]: update for update in receiver.updates}.values())
    assert [update["cursor"] for update in announced][:head] == list(range(1, head + 1))
    for stored in incidents.values():
        changes = [update["change"] for update in announced if update.get("id") == stored.incident.id]
        assert (changes.count("opened"), changes.count("closed"), stored.interrupted) == (1, 1, False)
    heard = Results(events)
    for decisions in (door, phone, heard.decisions):
        assert_tiled(decisions)
    assert [d.end_s for d in heard.decisions] == [d.end_s for d in phone]
    assert not any(d.status == pb.Decision.STATUS_GAP for d in phone)
    assert [incident.id for incident in heard.incidents] == [incidents["phone"].incident.id]
    gaps = [(u["start_s"], u["end_s"]) for u in announced if u["kind"] == "gap"]
    assert len(gaps) >= 2 and any(start_s < killed_s + 2 < end_s for start_s, end_s in gaps)
    assert set(gaps) <= {(d.start_s, d.end_s) for d in door if d.status == pb.Decision.STATUS_GAP}
