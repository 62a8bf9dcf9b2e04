"""The files in cluster/."""

import os
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
import httpx
import kubernetes_validate
import psutil
import pytest
import yaml
from ray.serve.schema import ServeDeploySchema

from keenwatch.config.settings import load_settings
from keenwatch.core.errors import InputError
from keenwatch.serving.builder import build
from keenwatch.serving.environment import SERVE
from keenwatch.serving.placement import why_one_node
from keenwatch.serving.proxy import add_services
from keenwatch_client import Client
from peers import wait_for
from processes import free_port, is_loopback, kill_all, listeners, outward_calls, under_strace

CLUSTER = Path(__file__).parents[2] / "cluster"
TOKEN = "a-token-of-the-tests"


def serve_config(path):
    first = next(yaml.safe_load_all(path.read_text()))
    return yaml.safe_load(first["spec"]["serveConfigV2"]) if "kind" in first else first


@pytest.mark.parametrize("path", sorted(CLUSTER.glob("*.yaml")), ids=lambda path: path.name)
def test_serve_and_keenwatch_both_accept_each_config(path):
    given = serve_config(path)
    config = ServeDeploySchema.model_validate(given)
    assert given.keys() <= ServeDeploySchema.model_fields.keys()  # It would let a misspelt key pass.
    assert config.controller_options.runtime_env["env_vars"] == SERVE
    (application,) = config.applications
    assert load_settings(**application.args).resolved_profile().name == application.args["profile"]


def test_on_one_gpu_the_stages_share_one_model():
    settings = load_settings(**serve_config(CLUSTER / "one-gpu.yaml")["applications"][0]["args"])
    assert len(set(settings.resolved_profile().models.names)) == 1
    assert sum(replicas.most * (replicas.gpus or 0) for _, replicas in settings.replicas) == 1


def test_the_ray_service_has_shared_storage_and_room_for_every_replica(monkeypatch):
    service, variables, *_ = yaml.safe_load_all((CLUSTER / "kuberay.yaml").read_text())
    for name, value in variables["data"].items():
        monkeypatch.setenv(name, value)
    config = serve_config(CLUSTER / "kuberay.yaml")
    settings = load_settings(**config["applications"][0]["args"], database="postgresql://db/keenwatch")
    assert why_one_node(settings) is None
    assert str(settings.host) == config["http_options"]["host"]
    groups = {group["groupName"]: group for group in service["spec"]["rayClusterConfig"]["workerGroupSpecs"]}
    assert sum(r.most * (r.gpus or 0) for _, r in settings.replicas) <= groups["gpu"]["maxReplicas"]
    assert settings.replicas.coordinator.most <= groups["cpu"]["maxReplicas"]
    assert all(replicas.fewest < replicas.most for _, replicas in settings.replicas)


def test_the_ray_service_is_valid_for_kubernetes_and_keeps_off_kuberays_own_port(monkeypatch):
    service, variables, *others = yaml.safe_load_all((CLUSTER / "kuberay.yaml").read_text())
    cluster = service["spec"]["rayClusterConfig"]
    templates = [group["template"] for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])]
    pods = [{"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "ray"}, "template": t} for t in templates]
    for resource in (variables, *others, *pods):
        kubernetes_validate.validate(resource, "1.34", strict=True)

    # What Kubernetes sets in every pod, for a Service of this name.
    injected = {"KEENWATCH_PORT": "tcp://192.0.2.7:50051", "KEENWATCH_SERVICE_HOST": "192.0.2.7"}
    for name, value in (variables["data"] | injected).items():
        monkeypatch.setenv(name, value)
    settings, config = load_settings(), serve_config(CLUSTER / "kuberay.yaml")
    served = {settings.port, settings.http_port}
    assert served == {config["grpc_options"]["port"], config["http_options"]["port"]} and 8080 not in served
    assert served == {port.get("targetPort", port["port"]) for port in others[-1]["spec"]["ports"]}
    assert all(served < {port["containerPort"] for port in t["spec"]["containers"][0]["ports"]} for t in templates)


def test_a_secret_in_args_and_a_proxy_without_the_guard_are_refused():
    with pytest.raises(InputError, match="token: not in `args`"):
        build({"token": TOKEN})
    with pytest.raises(InputError, match="without Keenwatch's guard"):
        add_services(None, object())


@contextmanager
def serve_run(folder, config):
    """As the config's first lines say to, on free ports."""
    config["grpc_options"]["port"], config["http_options"]["port"] = free_port(), free_port()
    (folder / "serve.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "keenwatch.serving.node", "serve", "run", "--address", "local", "serve.yaml"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short, (folder / "serve.log").open("w") as log:
        env = os.environ | {"KEENWATCH_TOKEN": TOKEN, "RAY_TMPDIR": short, "RAY_AUTH_TOKEN": "ray-" + TOKEN[::-1]}
        command = under_strace(folder / "strace.log", command)
        process = psutil.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        try:
            yield process
        finally:
            kill_all([*process.children(recursive=True), process])


def test_the_cpu_config_deploys_with_serve_run_guarded_and_on_loopback(tmp_path, fire_clip):
    config = serve_config(CLUSTER / "cpu.yaml")
    with serve_run(tmp_path, config) as process:
        address = f"127.0.0.1:{config['grpc_options']['port']}"

        def info():
            with Client(address, token=TOKEN) as client, suppress(grpc.RpcError):
                return client.info()

        assert wait_for(info, 300).profile == "cpu"
        with Client(address, token=TOKEN) as client:
            assert len(client.analyze(fire_clip, scores_only=True).incidents) == 1
        with Client(address) as stranger, pytest.raises(grpc.RpcError) as refused:
            stranger.info()
        assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED
        assert httpx.get(f"http://127.0.0.1:{config['http_options']['port']}/-/routes").status_code == 404
        addresses = listeners([process, *process.children(recursive=True)])
        assert len(addresses) > 10
        assert [address for address in addresses if not is_loopback(address.ip)] == []
    assert TOKEN not in (tmp_path / "serve.log").read_text()
    if (tmp_path / "strace.log").exists():
        assert outward_calls(tmp_path / "strace.log") == []
