"""`keenwatch watch`."""

import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from keenwatch.cli.options import Config, Server
from keenwatch.core.errors import InputError

_RETRY_S = 1.0


def watch(
    since: Annotated[
        int | None,
        typer.Option(metavar="CURSOR", min=0, max=2**63, help="Resume after this update. 0 starts from the first."),
    ] = None,
    server: Server = None,
    config: Config = None,
) -> None:
    """Print incident updates, camera states and gaps as JSON lines. It resumes by itself when the server restarts."""
    import grpc

    from keenwatch.cli.connection import connected, reason
    from keenwatch_client.updates import update_json

    hopeless = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.OUT_OF_RANGE, grpc.StatusCode.RESOURCE_EXHAUSTED)
    with suppress(KeyboardInterrupt), connected(config, server) as client:
        if since is None:
            if not (status := client.status()).HasField("cursor"):
                raise InputError(status.parts[0].error)
            since = status.cursor
        is_away = False
        while True:
            try:
                for update in client.watch(since):
                    print(update_json(update), flush=True)
                    since, is_away = update.cursor, False
            except grpc.RpcError as error:
                if error.code() in hopeless:
                    raise
                if not is_away:
                    print(f"keenwatch: {reason(error)}; will resume after {since}", file=sys.stderr)
                is_away = True
            time.sleep(_RETRY_S)
