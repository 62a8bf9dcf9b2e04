"""Reach a server from the command line, and put its errors in one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc

from keenwatch.config.settings import Settings, load_settings
from keenwatch.core.errors import InputError
from keenwatch_client import Client


def connection_to(settings: Settings) -> dict[str, Any]:
    """A client's arguments. With no `server`, it is the one that these settings would start on this machine."""
    if settings.server_ca and not settings.server_ca.is_file():
        raise InputError(f"server_ca: {settings.server_ca} is not a file")
    return {
        "address": settings.server or f"127.0.0.1:{settings.port}",
        "token": settings.token.get_secret_value() if settings.token else None,
        "ca": settings.server_ca,
    }


def reason(error: Any, first_call_to: str | None = None) -> str:
    if first_call_to and error.code() != grpc.StatusCode.UNAUTHENTICATED:
        return f"no Keenwatch server answers at {first_call_to} ({error.code().name})"
    return str(error.details() or error.code().name).strip().splitlines()[-1]


@contextmanager
def connected(config: Path | None, server: str | None) -> Iterator[Client]:
    arguments = connection_to(load_settings(config, server=server))
    with Client(**arguments) as client:
        first_call_to = arguments["address"]
        try:
            client.status()
            first_call_to = None
            yield client
        except grpc.RpcError as error:
            raise InputError(reason(error, first_call_to)) from None
