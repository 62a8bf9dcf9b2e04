"""Every use of Ray Serve's private names. They are why Ray's version is pinned."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ray.serve._private import default_impl, replica
from ray.serve.handle import DeploymentHandle

from keenwatch.isolation import LOOPBACK


def bind_to_loopback() -> None:
    """Runs first in each Ray worker: Serve's gRPC proxy and its replicas would listen on every interface."""
    for module, name in ((default_impl, "add_grpc_address"), (replica, "add_port_to_grpc_server")):
        setattr(module, name, partial(_on_loopback, getattr(module, name)))


def _on_loopback(bind: Callable[[Any, str], Any], server: Any, address: str) -> Any:
    return bind(server, f"{LOOPBACK}:{address.rpartition(':')[2]}")


def answer_in_proxy(server: Any, service: str) -> None:
    """Serve would otherwise pass this service's calls to a replica."""
    server.add_passthrough_service(service)


def over_grpc(handle: DeploymentHandle[Any]) -> DeploymentHandle[Any]:
    """Call a deployment directly over gRPC, not through Ray's object store."""
    return handle.options(_by_reference=False)
