"""`keenwatch incidents`."""

import json
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from keenwatch.cli.options import Config, Server, Since, Until, Yes, time_bounds
from keenwatch.core.errors import InputError

app = typer.Typer(help="Look at a running server's incidents.", no_args_is_help=True)


@app.command("list")
def list_incidents(
    stream: Annotated[str, typer.Option(help="Only this camera's or recording's.")] = "",
    search: Annotated[str, typer.Option(help="Words that the name, kind, tags or description must hold.")] = "",
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    server: Server = None,
    config: Config = None,
) -> None:
    """Print the newest incidents as JSON lines."""
    from keenwatch.cli.connection import connected
    from keenwatch_client.updates import stored_incident_row

    bounds = time_bounds(since, until)
    with connected(config, server) as client:
        for stored in islice(client.incidents(stream=stream, text=search, **bounds), limit):
            print(json.dumps(stored_incident_row(stored)))


@app.command()
def clip(
    incident: Annotated[str, typer.Argument(help="The incident's id.")],
    out: Annotated[Path, typer.Argument(help="The MP4 file to write.")],
    at: Annotated[
        float | None, typer.Option(metavar="TIME_S", help="Of a long incident, the clip nearest a finding's start_s.")
    ] = None,
    server: Server = None,
    config: Config = None,
) -> None:
    """Save an incident's clip."""
    from keenwatch.cli.connection import connected

    with connected(config, server) as client:
        data = client.clip(incident, time_s=at)
    try:
        out.write_bytes(data)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}") from None


class Judgement(StrEnum):
    false_alarm = "false-alarm"
    real = "real"
    none = "none"


@app.command()
def mark(
    incident: Annotated[str, typer.Argument(help="The incident's id.")],
    judgement: Annotated[Judgement, typer.Argument(help="`none` takes a mark back.")],
    server: Server = None,
    config: Config = None,
) -> None:
    """Say whether an incident was real. Its stream then scores moments like it accordingly."""
    from keenwatch.cli.connection import connected

    with connected(config, server) as client:
        client.mark(incident, false_alarm=judgement is Judgement.false_alarm, real=judgement is Judgement.real)


@app.command()
def erase(
    incident: Annotated[str, typer.Argument(help="The incident's id.")],
    yes: Yes = False,
    server: Server = None,
    config: Config = None,
) -> None:
    """Delete an incident for good, with its pictures, clips and embeddings."""
    from keenwatch.cli.connection import connected

    if not yes:
        typer.confirm("Erase this incident for good?", abort=True)
    with connected(config, server) as client:
        client.erase(incident_id=incident)
