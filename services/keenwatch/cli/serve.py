"""`keenwatch serve`."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from keenwatch.cli.options import Config, DeviceName, ModelName, ProfileName


def serve(
    config: Config = None,
    profile: ProfileName = None,
    model: ModelName = None,
    device: DeviceName = None,
    host: Annotated[
        str | None, typer.Option(help="Where to listen. Any but loopback needs a token.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The gRPC port.", show_default="50051")] = None,
    http_port: Annotated[int | None, typer.Option(help="The console's port.", show_default="8080")] = None,
    data: Annotated[Path | None, typer.Option(help="The server's own folder.", show_default="keenwatch-data")] = None,
    ray_address: Annotated[
        str | None, typer.Option(help="Join the Ray cluster at HOST:PORT.", show_default="an embedded Ray")
    ] = None,
) -> None:
    """Start the five stages on Ray, watch the cameras, and serve gRPC and the console until interrupted."""
    from keenwatch.config.settings import load_settings
    from keenwatch.serving.launch import running
    from keenwatch.serving.ports import PublicPorts

    settings = load_settings(
        config,
        profile=profile,
        model=model,
        device=device,
        host=host,
        port=port,
        http_port=http_port,
        data=data,
        ray_address=ray_address,
    )
    with suppress(KeyboardInterrupt), running(settings) as info:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Set after Ray's own, which exits at once.
        ports = PublicPorts.of(settings)
        if not settings.host.is_loopback and not settings.tls:
            print("keenwatch: without `tls`, the token and all footage cross the network in clear", file=sys.stderr)
        print(
            f"ready on {ports.address}, console at {ports.console_url(settings.http_port)} "
            f"(profile {info.profile}, {info.model} on {info.device} in {info.precision})",
            flush=True,
        )
        while True:  # A signal that lands on another thread is handled only when this one wakes.
            time.sleep(0.5)
