"""`keenwatch serve`."""

import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from keenwatch.cli.options import Config, ModelName, ProfileName


def serve(
    config: Config = None,
    profile: ProfileName = None,
    model: ModelName = None,
    port: Annotated[int | None, typer.Option(help="The gRPC port, on loopback.", show_default="50051")] = None,
    http_port: Annotated[int | None, typer.Option(help="The HTTP port, on loopback.", show_default="8080")] = None,
    data: Annotated[Path | None, typer.Option(help="The server's own folder.", show_default="keenwatch-data")] = None,
) -> None:
    """Start the five stages on an embedded Ray, and answer gRPC until interrupted."""
    from keenwatch.isolation import LOOPBACK
    from keenwatch.serving.launch import running
    from keenwatch.settings import load_settings
    from keenwatch_client import Client

    settings = load_settings(config, profile=profile, model=model, port=port, http_port=http_port, data=data)
    with suppress(KeyboardInterrupt), running(settings):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Set after Ray's own, which exits at once.
        address = f"{LOOPBACK}:{settings.port}"
        with Client(address) as client:
            info = client.info()
        print(
            f"ready on {address}: profile {info.profile}, {info.model} on {info.device} in {info.precision}", flush=True
        )
        threading.Event().wait()
