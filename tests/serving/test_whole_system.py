"""Ray, SmolVLM2, mediamtx, mosquitto and a webhook together, behind TLS and a token, through a kill -9."""

import itertools
import json
import os
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import quote

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from cameras import Fall, Publisher
from hosted import frames_of
from keenwatch_client import Client
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import Subscriber, wait_for
from processes import KEENWATCH, free_port, keenwatch, serving

TOKEN = "a-token-of-the-tests"
GUARDED = [
    "/keenwatch.v1.KeenwatchService/ListCameras",
    "/keenwatch.v1.KeenwatchService/AnalyzeVideo",
    "/ray.serve.RayServeAPIService/ListApplications",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
]


@contextmanager
def watching(path, *arguments):
    """Gives a function for what `keenwatch watch --since 0` has printed so far."""
    with (
        path.open("w") as out,
        subprocess.Popen([*KEENWATCH, "watch", "--since", "0", *arguments], stdout=out) as watch,
    ):
        try:
            yield lambda: [json.loads(line) for line in path.read_text().split("\n")[:-1]]
        finally:
            watch.kill()


def first(updates, **fields):
    return next((update for update in updates if fields.items() <= update.items()), None)


def ids(updates):
    return list(dict.fromkeys(update["update_id"] for update in updates))


def can_watch(client):
    with suppress(grpc.RpcError), closing(client.watch(0)) as updates:
        return next(updates)


def assert_only_health_is_open(address, ca):
    with grpc.secure_channel(address, grpc.ssl_channel_credentials(ca.read_bytes())) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        wait_for(lambda: check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING)
        for method in GUARDED:
            assert channel.stream_stream(method)(iter([b""])).code() == grpc.StatusCode.UNAUTHENTICATED, method
    with Client(address, token=TOKEN) as plain, pytest.raises(grpc.RpcError):
        plain.status()


def test_a_real_fall_is_announced_and_nothing_is_lost_to_kill_9(tmp_path, shared, mediamtx, broker, receiver):
    authority, port, fall = trustme.CA(), free_port(), Fall(shared)
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    settings = {
        "profile": "cpu",
        "port": port,
        "token": TOKEN,
        "tls": {"certificate": str(pem), "key": str(pem)},
        "server_ca": str(ca),
        "webhooks": receiver.settings,
        "mqtt": broker.settings,
        "max_watchers": 2,
        "live": {"longest_retry_s": 1, "stall_s": 30},
    }
    (tmp_path / "k.yaml").write_text(json.dumps(settings))
    config, url = ("--config", tmp_path / "k.yaml"), mediamtx.url("private")
    with ExitStack() as stack:
        subscriber = stack.enter_context(Subscriber(broker))
        stack.enter_context(Publisher(url, **fall.scene))
        client = stack.enter_context(Client(f"127.0.0.1:{port}", token=TOKEN, ca=ca))

        def decisions(**filters):
            return [stored.decision for stored in client.decisions(stream="hall", **filters)]

        with serving(tmp_path, *config, port=port) as server:
            assert_only_health_is_open(server.address, ca)
            printed = stack.enter_context(watching(tmp_path / "across.jsonl", *config))
            environment = os.environ | {"KEENWATCH_CAMERA_PASSWORD": mediamtx.PASSWORD}
            added = keenwatch("cameras", "add", "hall", url, "--username", mediamtx.USERNAME, *config, env=environment)
            assert added.returncode == 0, added.stderr
            refused = keenwatch("cameras", "add", "bad", f"rtsp://a:{mediamtx.PASSWORD}@127.0.0.1:1/", *config)
            assert "percent-encode" in refused.stderr
            wait_for(lambda: len(decisions()) > 2)
            assert not list(client.incidents())

            fall.happens = True
            opened = wait_for(lambda: first(printed(), change="opened"))
            for target in (receiver, subscriber):
                wait_for(lambda target=target: opened["update_id"] in ids(target.updates))
            receiver.status = 503
            wait_for(lambda: client.incident(opened["id"]).HasField("clip"))
            client.add_camera("unheard", "rtsp://127.0.0.1:1/")
            wait_for(lambda: receiver.refused and first(printed(), stream="unheard"))
            server.kill()
        killed_s, announced, logs = time.time(), printed(), (tmp_path / "serve.log").read_text()
        wait_for(lambda: subscriber.latest("keenwatch/status") == b"offline")
        assert not first(receiver.updates, stream="unheard")
        fall.happens, receiver.status = False, 200

        with serving(tmp_path, *config, port=port):
            gap = wait_for(lambda: first(printed(), kind="gap", reason="the camera was not being watched"))
            with watching(tmp_path / "after.jsonl", *config) as printed_after:
                wait_for(lambda: gap in printed_after())
            everything = printed_after()[: gap["cursor"]]
            assert [update["cursor"] for update in everything] == list(range(1, gap["cursor"] + 1))
            wait_for(lambda: can_watch(client))  # The watcher that was killed has given its place back.
            assert everything[: len(announced)] == announced and everything == printed()[: gap["cursor"]]
            for target in (receiver, subscriber):
                wait_for(lambda target=target: gap["update_id"] in ids(target.updates))
                assert ids(target.updates)[: gap["cursor"]] == ids(everything)

            # The calm scene closes it, or else it is interrupted because the restart took too long.
            assert wait_for(lambda: first(printed(), id=opened["id"], change="closed"))
            assert client.incident(opened["id"]).clip.start_s < opened["start_s"]
            assert len(frames_of(client.clip(opened["id"]))) > 5
            assert gap["start_s"] < killed_s < gap["end_s"]
            assert decisions(since_s=gap["start_s"])[0].status == pb.Decision.STATUS_GAP
            assert wait_for(lambda: [d for d in decisions(since_s=killed_s) if d.status == pb.Decision.STATUS_SCORED])
            assert all(before.end_s == after.start_s for before, after in itertools.pairwise(decisions()))
            wait_for(lambda: subscriber.latest("keenwatch/cameras/hall/alarm") == b"OFF")
    logs += (tmp_path / "serve.log").read_text()
    assert not any(secret in logs for secret in (TOKEN, mediamtx.PASSWORD, quote(mediamtx.PASSWORD, safe="")))
