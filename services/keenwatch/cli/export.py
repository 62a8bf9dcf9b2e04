"""`keenwatch export`."""

from pathlib import Path
from typing import Annotated

import typer

from keenwatch.cli.options import Config, Server, Since, time_bounds
from keenwatch.core.errors import InputError
from keenwatch.core.limits import MAX_PAGE


def export(
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("keenwatch-export"),
    stream: Annotated[str, typer.Option(help="Only this camera or recording.")] = "",
    since: Since = None,
    server: Server = None,
    config: Config = None,
) -> None:
    """Write a server's decisions and incidents as Parquet files."""
    from keenwatch.cli.connection import connected
    from keenwatch_client.export import write_decisions, write_incidents

    filters = {"stream": stream, "page_size": MAX_PAGE, **time_bounds(since, None)}
    with connected(config, server) as client:
        try:
            out.mkdir(parents=True, exist_ok=True)
            decisions = write_decisions(client.decisions(**filters), out / "decisions.parquet")
            incidents = write_incidents(client.incidents(**filters), out / "incidents.parquet")
        except OSError as error:
            raise InputError(f"{out}: {error.strerror or error}") from None
    print(f"Wrote {decisions} decisions and {incidents} incidents to {out}")
