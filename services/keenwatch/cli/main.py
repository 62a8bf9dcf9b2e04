"""The entry point."""

import sys

import typer

from keenwatch.cli import alerts, cameras, incidents, notify
from keenwatch.cli.analyze import analyze
from keenwatch.cli.calibrate import calibrate
from keenwatch.cli.evaluate import evaluate
from keenwatch.cli.export import export
from keenwatch.cli.replay import replay
from keenwatch.cli.sample import sample
from keenwatch.cli.search import search
from keenwatch.cli.serve import serve
from keenwatch.cli.status import status
from keenwatch.cli.watch import watch
from keenwatch.core.errors import InputError

app = typer.Typer(
    help="Says when something abnormal happens in video, where in the picture, and what and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (analyze, serve, status, watch, search, export, calibrate, evaluate, replay, sample):
    app.command()(command)
app.add_typer(alerts.app, name="alerts")
app.add_typer(cameras.app, name="cameras")
app.add_typer(incidents.app, name="incidents")
app.add_typer(notify.app, name="notify")


def run() -> None:
    try:
        app()
    except InputError as error:
        sys.exit(f"keenwatch: {error}")
