"""`keenwatch alerts`."""

import json
from typing import Annotated

import typer

from keenwatch.cli.options import Config, Server

app = typer.Typer(help="Deal with the updates that a webhook has refused for good.", no_args_is_help=True)

Target = Annotated[str, typer.Argument(help="A webhook's name.", show_default="every target")]


@app.command("list")
def list_set_aside(target: Target = "", server: Server = None, config: Config = None) -> None:
    """Print the updates that are set aside as JSON lines, each with the receiver's reason."""
    from keenwatch.cli.connection import connected
    from keenwatch_client.updates import update_json

    with connected(config, server) as client:
        for each in client.set_aside(target):
            update = json.loads(update_json(each.update))
            print(json.dumps({"target": each.target, "reason": each.reason, "queued": each.queued, "update": update}))


@app.command()
def resend(target: Target = "", server: Server = None, config: Config = None) -> None:
    """Send the updates that are set aside again. Any that is refused again stays set aside."""
    from keenwatch.cli.connection import connected

    with connected(config, server) as client:
        print(f"Queued {client.resend_set_aside(target)} to be sent again")


@app.command()
def discard(target: Target = "", server: Server = None, config: Config = None) -> None:
    """Give up sending the updates that are set aside. They stay in the log."""
    from keenwatch.cli.connection import connected

    with connected(config, server) as client:
        print(f"Discarded {client.discard_set_aside(target)}")
