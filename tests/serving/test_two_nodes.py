"""`keenwatch serve --ray-address`, on two real Ray nodes with PostgreSQL and scripted stages."""

import subprocess
import time
from contextlib import ExitStack

import grpc
import pytest

from cameras import HttpCamera
from keenwatch.config.settings import load_settings
from keenwatch.serving.placement import why_one_node
from keenwatch_client import Client
from peers import wait_for
from processes import (
    free_port,
    is_loopback,
    keenwatch,
    kill_all,
    listeners,
    replica_pids,
    scored_since,
    scripted_program,
    scripted_serving,
)
from ray_nodes import two_nodes

TOKEN, PASSWORD = "a-token-of-the-tests", "a-database-password"
POSTGRES = "postgresql://db/keenwatch"
CAMERAS = ("north", "east", "south", "west")


@pytest.fixture(scope="module")
def nodes():
    with two_nodes() as nodes:
        yield nodes


@pytest.mark.parametrize(
    ("storage", "reason"),
    [
        ({"evidence": "s3://bucket/k"}, "SQLite"),
        ({"database": POSTGRES}, "evidence folder"),
        ({"database": POSTGRES, "evidence": "file:///srv/k"}, "evidence folder"),
        ({"database": POSTGRES, "evidence_is_shared": True}, "evidence folder"),
        ({"database": POSTGRES, "evidence": "/srv/k", "evidence_is_shared": True}, "None"),
        ({"database": POSTGRES, "evidence": "s3://bucket/k"}, "None"),
    ],
)
def test_which_storage_serves_several_nodes(storage, reason):
    assert reason in str(why_one_node(load_settings(**storage)))


def test_a_cluster_that_is_not_there_is_one_line(tmp_path):
    result = keenwatch("serve", "--profile", "cpu", "--data", tmp_path, "--ray-address", f"127.0.0.1:{free_port()}")
    (line,) = result.stderr.splitlines()
    assert result.returncode and "cannot join the Ray cluster" in line


def refusal(nodes, folder, settings):
    folder.mkdir(exist_ok=True)
    program, options = scripted_program(folder, settings)
    command = [*program, "serve", *options, "--data", folder / "data", "--ray-address", nodes.address]
    result = subprocess.run(command, capture_output=True, text=True, env=nodes.env, timeout=300)
    assert result.returncode
    return result.stderr


def test_sqlite_is_refused_with_the_reason(nodes, tmp_path):
    assert "this cluster has 2 nodes, but SQLite is a file on one of them" in refusal(nodes, tmp_path, {})


def test_killing_the_worker_node_moves_its_cameras(nodes, postgres, tmp_path):
    settings = {
        "ray_address": nodes.address,
        "token": TOKEN,
        "database": postgres.new_database().replace("@", f":{PASSWORD}@"),
        "evidence": tmp_path / "evidence",
        "evidence_is_shared": True,
        "replicas": {"coordinator": {"count": 2}},
    }
    with ExitStack() as stack:
        server = stack.enter_context(scripted_serving(tmp_path, settings, env=nodes.env))
        client = stack.enter_context(Client(server.address, token=TOKEN))
        (doomed,) = replica_pids(nodes.on_worker(), "Coordinator")
        cameras = {name: stack.enter_context(HttpCamera()) for name in CAMERAS}
        for name, camera in cameras.items():
            client.add_camera(name, camera.url)

        def all_scored_since(since_s):
            return all(scored_since(client, name, since_s) for name in CAMERAS)

        def watched_from_the_worker():
            (process,) = (process for process in nodes.on_worker() if process.pid == doomed)
            addresses = {f"http://127.0.0.1:{c.raddr.port}/" for c in process.net_connections() if c.raddr}
            return [name for name, camera in cameras.items() if camera.url in addresses]

        wait_for(lambda: len(watched_from_the_worker()) == 2 and all_scored_since(0))
        assert [address for address in listeners(nodes.processes()) if not is_loopback(address.ip)] == []
        with Client(server.address) as stranger, pytest.raises(grpc.RpcError, match="needs its token"):
            stranger.status()

        assert "another host, token or tls" in refusal(nodes, tmp_path / "second", settings | {"token": TOKEN[::-1]})

        kill_all(nodes.on_worker())
        killed_s = time.time()
        wait_for(lambda: all_scored_since(killed_s + 4), 60)
        print(f"every camera was scored again {time.time() - killed_s:.0f} s after the kill")

    wait_for(lambda: not replica_pids(nodes.processes(), "Coordinator"))
    logs = [tmp_path / "serve.log", *(path for path in nodes.home.rglob("logs/**/*") if path.is_file())]
    assert len(logs) > 20
    assert [log for log in logs if any(secret.encode() in log.read_bytes() for secret in (TOKEN, PASSWORD))] == []
