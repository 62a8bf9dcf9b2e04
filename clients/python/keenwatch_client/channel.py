"""Open a channel, with TLS and a token if they are given."""

import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import grpc
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from keenwatch_client.v1.keenwatch_pb2_grpc import KeenwatchServiceStub

DEFAULT_ADDRESS = "127.0.0.1:50051"
FilePath = str | os.PathLike[str]

_OPTIONS = [
    ("grpc.max_receive_message_length", 64 * 2**20),
    ("grpc.max_reconnect_backoff_ms", 5000),  # The default grows to two minutes.
    (
        "grpc.keepalive_time_ms",
        360_000,
    ),  # A quiet Watch notices a server that has vanished. Servers refuse under 5 min.
    ("grpc.http2.max_pings_without_data", 0),
]
_Stub: Any = KeenwatchServiceStub


def connect(api: Any, address: str, token: str | None, ca: FilePath | None) -> tuple[Any, Any]:
    """A channel and its stub. `api` is `grpc` or `grpc.aio`."""
    # http_proxy and https_proxy are set for the web, and would take calls to this machine and its network too.
    options = [*_OPTIONS, ("grpc.enable_http_proxy", int("grpc_proxy" in os.environ))]
    if ca or address.startswith("tls://"):
        trusted = grpc.ssl_channel_credentials(Path(ca).read_bytes() if ca else None)
        channel = api.secure_channel(address.removeprefix("tls://"), trusted, options)
    else:
        channel = api.insecure_channel(address, options)
    calls = {name: partial(_with_metadata, call, token) for name, call in vars(_Stub(channel)).items()}
    return channel, SimpleNamespace(**calls)


def _with_metadata(call: Any, token: str | None, *arguments: Any, **options: Any) -> Any:
    """The token, and the caller's current OpenTelemetry span, which the server's traces then join."""
    headers = {"authorization": f"Bearer {token}"} if token else {}
    TraceContextTextMapPropagator().inject(headers)
    started = call(*arguments, metadata=list(headers.items()), **options)
    if isinstance(started, grpc.aio.StreamStreamCall):
        started._cython_call = _KeepsStatus(started._cython_call)  # type: ignore[attr-defined]
    return started


class _KeepsStatus:
    """When a write crosses the server's refusal, grpc.aio would replace its code and reason with INTERNAL."""

    def __init__(self, call: Any) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._call, name)

    def set_internal_error(self, _: str) -> None:
        pass
