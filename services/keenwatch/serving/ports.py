"""The public ports: where they listen, their TLS, and the token that guards every gRPC call but health."""

import hashlib
import hmac
import json
import os
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import grpc

from keenwatch.config.settings import Settings, node_settings
from keenwatch.core.errors import InputError

_VARIABLE = "_KEENWATCH_PORTS"
_HEALTH = "/grpc.health.v1.Health/"


@dataclass(frozen=True)
class PublicPorts:
    host: str
    port: int
    digest: str | None
    """Of the right `authorization` value. The token itself has no need to travel."""
    certificate: str | None
    key: str | None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        host, token, tls = settings.host, settings.token, settings.tls
        if not host.is_loopback and token is None:
            raise InputError(f"listening on {host} needs a token: set KEENWATCH_TOKEN, or `token` in the config file")
        if tls:
            try:
                ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(tls.certificate, tls.key, "")
            except OSError as error:
                raise InputError(f"tls: not a PEM certificate and its unencrypted key: {error.strerror}") from None
        return cls(
            str(host),
            settings.port,
            _digest(f"Bearer {token.get_secret_value()}") if token else None,
            str(tls.certificate.absolute()) if tls else None,
            str(tls.key.absolute()) if tls else None,
        )

    @property
    def variables(self) -> dict[str, str]:
        """Serve's proxy takes no settings of ours, but it can be given an environment."""
        return {_VARIABLE: json.dumps(asdict(self))}

    @classmethod
    def inherited(cls) -> Self:
        """From `keenwatch serve`, or under a Serve config, from the settings of this node."""
        return cls(**json.loads(os.environ[_VARIABLE])) if _VARIABLE in os.environ else cls.of(node_settings())

    @property
    def address(self) -> str:
        return self._at(self.port)

    def console_url(self, http_port: int) -> str:
        return f"{'https' if self.key else 'http'}://{self._at(http_port)}/"

    def _at(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    @property
    def http_options(self) -> dict[str, Any]:
        """In Serve's words. The console checks the token itself."""
        return {"host": self.host, "ssl_certfile": self.certificate, "ssl_keyfile": self.key}

    @property
    def interceptors(self) -> list[grpc.aio.ServerInterceptor]:
        return [_TokenCheck(self.digest)] if self.digest else []

    def open_on(self, server: grpc.aio.Server) -> int:
        if not self.key or not self.certificate:
            return server.add_insecure_port(self.address)
        pair = (Path(self.key).read_bytes(), Path(self.certificate).read_bytes())
        return server.add_secure_port(self.address, grpc.ssl_server_credentials([pair]))


class _TokenCheck(grpc.aio.ServerInterceptor):
    """Runs before any request is read, and covers reflection and Serve's own calls as well."""

    def __init__(self, digest: str) -> None:
        self._digest = digest

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        given = str(dict(details.invocation_metadata or ()).get("authorization", ""))
        if details.method.startswith(_HEALTH) or hmac.compare_digest(_digest(given), self._digest):
            return await continuation(details)
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(_: object, context: Any) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, "this server needs its token: set KEENWATCH_TOKEN")


def _digest(authorization: str) -> str:
    return hashlib.sha256(authorization.encode(errors="replace")).hexdigest()
