"""What Serve's proxy runs of ours, and the check that it does. Serve finds `guard` and `add_services` by name."""

from dataclasses import replace
from typing import Any

from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keenwatch.core.errors import InputError
from keenwatch.serving import hooks
from keenwatch.serving.health import add_health
from keenwatch.serving.ports import PublicPorts
from keenwatch_client.v1.keenwatch_pb2_grpc import add_KeenwatchServiceServicer_to_server

_UNGUARDED = "Serve's proxy was started without Keenwatch's guard: shut Serve down, and see docs/scaling.md"


def guard() -> list[Middleware]:
    hooks.guard_proxy(PublicPorts.inherited())
    return [Middleware(Discreet)]


def add_services(servicer: Any, server: Any) -> None:
    if not hooks.is_guarded(server):
        raise InputError(_UNGUARDED)
    add_KeenwatchServiceServicer_to_server(servicer, server)  # type: ignore[no-untyped-call]
    add_health(server)


def check_proxies(ports: PublicPorts) -> None:
    """Serve keeps the proxies that it already has, whatever it is asked for. Ports aside, they must match `ports`."""
    for opened, http in hooks.proxy_listeners():
        if opened is None:
            raise InputError(_UNGUARDED)
        if replace(opened, port=ports.port) != ports:
            raise InputError("Serve's proxy is running with another host, token or tls: shut Serve down first")
        for name, value in ports.http_options.items():
            if getattr(http, name) != value:
                raise InputError(f"Serve's http_options.{name} must be {value}, to match the settings")


class Discreet:
    """Serve would show anyone its routes, and the text of an error, which names nodes, processes and files."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        failed = False

        async def send_unless_failed(message: Message) -> None:
            nonlocal failed
            failed = failed or message.get("status") == 500
            if not failed:
                await send(message)

        if scope["path"] == "/-/routes":
            await PlainTextResponse("Not Found", 404)(scope, receive, send)
            return
        await self._app(scope, receive, send_unless_failed)
        if failed:
            await PlainTextResponse("Internal Server Error", 500)(scope, receive, send)
