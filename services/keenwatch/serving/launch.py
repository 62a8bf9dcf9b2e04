"""Start the five deployments: on an embedded Ray that stays on loopback, or on a cluster that is already running."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from keenwatch.config.settings import Settings
from keenwatch.coordinator.data_folder import prepared
from keenwatch.core.errors import InputError
from keenwatch.core.isolation import LOOPBACK, isolate_ray, keep_ray_token
from keenwatch.delivery.notify.sender import check_addresses
from keenwatch.models.hub import fetch
from keenwatch.serving.environment import EMBEDDED, SEATED, SERVE, tracing_variables, tune_node
from keenwatch.serving.plan import Loaders, Plan
from keenwatch.serving.ports import PublicPorts
from keenwatch.serving.ray_folder import ray_folder
from keenwatch.stages.building import loader
from keenwatch_client.v1 import keenwatch_pb2 as pb

_OBJECT_STORE_BYTES = 512 * 2**20  # Messages from the proxy and embeddings pass through it, and none stays.
_LOGS = {"log_level": "WARNING", "enable_access_log": False}


@contextmanager
def running(settings: Settings, loaders: Loaders = loader) -> Iterator[pb.GetInfoResponse]:
    """The system answers inside this context, and none of its processes outlives it."""
    check_addresses(settings)
    plan, ports = Plan.of(settings, loaders, is_embedded=not settings.ray_address), PublicPorts.of(settings)
    variables = SERVE | ports.variables
    with prepared(settings), ray_folder() as home:
        if settings.ray_address:
            cluster = _joined(settings.ray_address, home, variables)
        else:
            _check_free(ports.host, settings.port)
            _check_free(ports.host, settings.http_port)
            rules = [rule for camera in ("", *settings.cameras) for rule in settings.camera(camera).rules.values()]
            detectors = {plan.profile.rules.detector.model for rule in rules if rule.object}
            for name in (*plan.profile.model_names, *detectors):
                fetch(name)  # Here, so that a failure is one line and the replicas find the files.
            cluster = _embedded(home, variables | (SEATED if plan.seats else {}))
        with cluster, _deployed(settings, plan, ports) as info:
            yield info


@contextmanager
def _embedded(home: Path, variables: dict[str, str]) -> Iterator[None]:
    isolate_ray(home)
    tune_node(home)
    os.environ.update(EMBEDDED)
    _import_serve(variables)
    import ray

    try:
        ray.init(
            "local",
            _node_ip_address=LOOPBACK,
            _temp_dir=str(home),
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
        )
        yield
    finally:
        ray.shutdown()


@contextmanager
def _joined(address: str, home: Path, variables: dict[str, str]) -> Iterator[None]:
    keep_ray_token(home)
    isolate_ray(home, loopback=_check_reachable(address))
    _import_serve(variables)
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, runtime_env={"env_vars": variables | tracing_variables()})
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {str(error).strip().splitlines()[0]}") from error
    try:
        yield
    finally:
        ray.shutdown()


def _import_serve(variables: dict[str, str]) -> None:
    """Some of Serve's classes travel from this process to the others, with the settings that they read here."""
    os.environ.update(variables, RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP="1")  # This process has no event loop.
    import_module("ray.serve")
    os.environ.update(variables)


@contextmanager
def _deployed(settings: Settings, plan: Plan, ports: PublicPorts) -> Iterator[pb.GetInfoResponse]:
    from ray import serve

    from keenwatch.serving.deployments import application
    from keenwatch.serving.health import APPLICATION
    from keenwatch.serving.proxy import check_proxies

    app = application(settings, plan)
    with _in_one_line("Serve"):
        serve.start(
            # Any other address is one node's own.
            proxy_location="EveryNode" if settings.host.is_unspecified else "HeadOnly",
            http_options=ports.http_options | {"port": settings.http_port},
            grpc_options={"port": settings.port, "grpc_servicer_functions": ["keenwatch.serving.proxy.add_services"]},
            logging_config=_LOGS,
        )
    check_proxies(ports)
    try:
        with _in_one_line("the stages"):
            coordinator = serve.run(app, name=APPLICATION, logging_config=_LOGS)
        yield coordinator.GetInfo.remote(pb.GetInfoRequest()).result()
    finally:
        if settings.ray_address:  # An embedded Ray takes everything with it.
            serve.delete(APPLICATION)
            if not serve.status().applications:
                serve.shutdown()


@contextmanager
def _in_one_line(part: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TimeoutError) as error:
        raise InputError(f"{part} did not start: {str(error).strip().splitlines()[-1]}") from error


def _check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


def _check_reachable(address: str) -> bool:
    """Ray would keep trying for minutes. Returns whether the cluster is on loopback."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdigit() or int(port) > 65535:
        raise InputError("ray_address must be the HOST:PORT of the cluster's head, as `ray start` prints it")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), timeout=10) as connection:
            return connection.getpeername()[0] in (LOOPBACK, "::1")
    except OSError as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error.strerror or error}") from None
