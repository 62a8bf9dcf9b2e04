"""`keenwatch status`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import typer

from keenwatch.cli.options import Config, Server

if TYPE_CHECKING:
    from rich.table import Table

    from keenwatch.core.telemetry.readings import Readings
    from keenwatch_client.v1 import keenwatch_pb2 as pb

_STAGES = ("Coordinator", "Encoder", "Reasoner", "Localizer", "Describer")


def status(server: Server = None, config: Config = None) -> None:
    """Show delays, load, cameras and stores. Exits with 1 if a part is failing, or an alert is set aside."""
    from rich.console import Console

    from keenwatch.cli.connection import connected
    from keenwatch.core.telemetry.readings import Readings

    with connected(config, server) as client:
        parts, readings = client.status().parts, Readings(client.metrics())
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(_table((), _overview(readings)), "")
    columns = ("Stage", "Replicas", "Waiting", "Calls", "Failed", "Mean time", "p95 time", "Mean batch")
    console.print(_table(columns, (_stage(readings, name) for name in _STAGES)), "")
    shown = (part for part in parts if part.error or part.name not in _STAGES)  # The stages have their own table.
    console.print(_table(("Part", "Waiting", "State"), ((p.name, str(p.waiting), _state(p)) for p in shown)))
    if any(part.error or part.set_aside for part in parts):
        raise typer.Exit(1)


def _state(part: "pb.Part") -> str:
    refused = f"{part.set_aside} set aside, because {part.refusal} (see `keenwatch alerts`)" if part.set_aside else ""
    return "; ".join(filter(None, (part.error, refused))) or "ok"


def _overview(readings: "Readings") -> Iterator[tuple[str, str]]:
    yield "Cameras", _counts(readings.by("state", "camera_state"))
    yield "Windows", _counts(readings.by("status", "decisions_total"))
    yield "Embedding cache", _counts(readings.by("result", "embedding_cache_total"))
    yield "Incidents", f"{readings.total('incidents_total'):.0f}"
    for title, name in (("Frame to decision", "decision_delay_seconds"), ("Frame to alert", "alert_delay_seconds")):
        yield title, f"mean {_seconds(readings.mean(name))}, p95 {_seconds(readings.quantile(0.95, name))}"


def _stage(readings: "Readings", stage: str) -> Sequence[str]:
    replicas = f"{readings.total('replicas', stage=stage):.0f}"
    if stage == "Coordinator":
        return stage, replicas
    counts = ("stage_queue_depth", "stage_seconds_count", "stage_errors_total")
    batch = readings.mean("batch_size", stage=stage)
    return (
        stage,
        replicas,
        *(f"{readings.total(name, stage=stage):.0f}" for name in counts),
        _seconds(readings.mean("stage_seconds", stage=stage)),
        _seconds(readings.quantile(0.95, "stage_seconds", stage=stage)),
        "-" if batch is None else f"{batch:.1f}",
    )


def _counts(counts: Mapping[str, float]) -> str:
    return ", ".join(f"{count:.0f} {name}" for name, count in counts.items() if count) or "none"


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f} s"


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> "Table":
    from rich.table import Table

    table = Table(*columns, box=None, pad_edge=False, show_header=bool(columns))
    for row in rows:
        table.add_row(*row)
    return table
