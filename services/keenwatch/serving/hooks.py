"""Every use of Ray Serve's private names. They are why Ray's version is pinned."""

from collections.abc import Callable
from functools import partial
from typing import Any

from grpc.aio._server import Server
from ray.serve._private import default_impl, grpc_util, replica
from ray.serve.handle import DeploymentHandle

from keenwatch.isolation import LOOPBACK
from keenwatch.serving.door import Door


def guard_listeners() -> None:
    """Runs first in each Ray worker: Serve's gRPC proxy and replicas would listen everywhere, for anyone."""
    name = "add_port_to_grpc_server"
    setattr(replica, name, partial(_on_loopback, getattr(replica, name)))
    default_impl.add_grpc_address = _open_door
    grpc_util.gRPCGenericServer = _GuardedServer  # type: ignore[misc]


def _on_loopback(bind: Callable[[Any, str], Any], server: Any, address: str) -> Any:
    return bind(server, f"{LOOPBACK}:{address.rpartition(':')[2]}")


def _open_door(grpc_server: Any, server_address: str) -> None:
    Door.inherited().open_on(grpc_server)


class _Intercepting(Server):
    def __init__(self, **arguments: Any) -> None:
        arguments["interceptors"] = Door.inherited().interceptors
        super().__init__(**arguments)


class _GuardedServer(grpc_util.gRPCGenericServer, _Intercepting):
    """Serve's server passes no interceptors to its base class, so this puts another class between the two."""


def answer_in_proxy(server: Any, service: str) -> None:
    """Serve would otherwise pass this service's calls to a replica."""
    server.add_passthrough_service(service)


def over_grpc(handle: DeploymentHandle[Any]) -> DeploymentHandle[Any]:
    """Call a deployment directly over gRPC, not through Ray's object store."""
    return handle.options(_by_reference=False)
