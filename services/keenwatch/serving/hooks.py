"""Every use of Ray Serve's private names. They are why Ray's version is pinned."""

import asyncio
from collections.abc import Awaitable, Callable, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import ray
from grpc.aio._server import Server
from ray.exceptions import RayActorError
from ray.serve._private import default_impl, grpc_util, http_util, proxy, replica
from ray.serve._private.request_router import replica_wrapper
from ray.serve.config import HTTPOptions
from ray.serve.context import _get_global_client
from ray.serve.handle import DeploymentHandle

from keenwatch.serving.ports import PublicPorts

_BODY_CHUNKS = 32  # Of an HTTP request, held unread in the proxy and again in the replica.
_UNREAD_RESPONSES = 4  # Of one call, that a replica may send ahead of the client's reading.

_ports: PublicPorts | None = None


def guard_proxy(ports: PublicPorts) -> None:
    """Before the proxy opens its gRPC port, which would be on every interface and for anyone."""
    global _ports
    _ports = ports
    default_impl.add_grpc_address = partial(_open, ports)
    grpc_util.gRPCGenericServer = _GuardedServer  # type: ignore[misc]
    receive_all: Any = proxy.HTTPProxy.proxy_asgi_receive

    async def receive_as_read(self: object, receive: Any, queue: Any) -> Any:
        return await receive_all(self, _paced(receive, lambda: queue._message_queue), queue)

    proxy.HTTPProxy.proxy_asgi_receive = receive_as_read  # type: ignore[method-assign]
    send: Any = replica_wrapper.ActorReplicaWrapper.send_request_python

    def send_paced(self: Any, request: Any, **options: Any) -> Any:
        return send(SimpleNamespace(_actor_handle=_PacedReplica(self._actor_handle)), request, **options)

    replica_wrapper.ActorReplicaWrapper.send_request_python = send_paced  # type: ignore[assignment, method-assign]


class _PacedReplica:
    """Serve lets a replica stream as fast as it can, and keeps in memory and on disk all that is not read yet."""

    def __init__(self, actor: Any) -> None:
        self.handle_request = actor.handle_request
        for name in ("handle_request_streaming", "handle_request_with_rejection"):
            paced = partial(getattr(actor, name).options, _generator_backpressure_num_objects=_UNREAD_RESPONSES)
            setattr(self, name, SimpleNamespace(options=paced))


def _open(ports: PublicPorts, grpc_server: Any, server_address: str) -> None:
    replace(ports, port=int(server_address.rpartition(":")[2])).open_on(grpc_server)


class _Intercepting(Server):
    def __init__(self, **arguments: Any) -> None:
        assert _ports
        arguments["interceptors"] = _ports.interceptors
        super().__init__(**arguments)


class _GuardedServer(grpc_util.gRPCGenericServer, _Intercepting):
    """Serve's server passes no interceptors to its base class, so this puts another class between the two."""


def proxy_listeners() -> list[tuple[PublicPorts | None, HTTPOptions]]:
    """What each running proxy has really opened."""
    client: Any = _get_global_client()
    listeners = []
    for handle in ray.get(client._controller.get_proxies.remote()).values():
        with suppress(RayActorError):
            listeners.append(ray.get(handle.__ray_call__.remote(_listeners)))
    return listeners


def _listeners(actor: Any) -> tuple[PublicPorts | None, HTTPOptions]:
    return _ports, actor._get_http_options().model_copy(update={"middlewares": []})


def guard_replica() -> None:
    """In a replica's constructor. Its port for other stages then opens on the node's own address, not on them all."""
    name = "add_port_to_grpc_server"
    setattr(replica, name, partial(_on_node_address, getattr(replica, name)))
    setattr(replica, "ASGIReceiveProxy", _PacedBody)  # noqa: B010


def before_draining(leave: Callable[[], Awaitable[None]]) -> None:
    """Serve tells a replica that it is being scaled away only once its calls have ended, and streams never do."""
    drain: Any = replica.Replica._drain_ongoing_requests

    async def leave_and_drain(*arguments: Any, **options: Any) -> None:
        await leave()
        await drain(*arguments, **options)

    replica.Replica._drain_ongoing_requests = leave_and_drain  # type: ignore[method-assign]


def _on_node_address(bind: Callable[[Any, str], Any], server: Any, _: str) -> Any:
    host = ray.util.get_node_ip_address()
    return bind(server, f"[{host}]:0" if ":" in host else f"{host}:0")


class _PacedBody(http_util.ASGIReceiveProxy):
    def __init__(self, scope: Any, metadata: Any, fetch: Any) -> None:
        super().__init__(scope, metadata, _paced(fetch, lambda: self.queue._queue))  # type: ignore[attr-defined]


def _paced(read: Callable[..., Awaitable[Any]], unread: Callable[[], Sized]) -> Callable[..., Awaitable[Any]]:
    """Serve reads a request's body as fast as it comes, whoever sent it, and keeps it all in memory."""

    async def paced(*arguments: Any) -> Any:
        while len(unread()) >= _BODY_CHUNKS:
            await asyncio.sleep(0.01)
        return await read(*arguments)

    return paced


def is_guarded(server: object) -> bool:
    return isinstance(server, _GuardedServer)


def answer_in_proxy(server: Any, service: str) -> None:
    """Serve would otherwise pass this service's calls to a replica."""
    server.add_passthrough_service(service)


def over_grpc(handle: DeploymentHandle[Any]) -> DeploymentHandle[Any]:
    """Call a deployment directly over gRPC, not through Ray's object store."""
    return handle.options(_by_reference=False)
