"""`keenwatch replay`."""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

from keenwatch.core.errors import InputError
from keenwatch.core.methods.see import See, SeeConstants
from keenwatch.core.tables import read_table

_PAPER = SeeConstants()
_COLUMNS = ("stream", "q2", "q3", "p3", "p4")


def replay(
    margins: Annotated[Path, typer.Argument(help="A table of stream,q2,q3,p3,p4. An empty cell was not asked.")],
    alpha: Annotated[float, typer.Option(min=0, help="How far q3 and the specialists can move q2.")] = _PAPER.alpha,
    rho: Annotated[float, typer.Option(min=0, help="The share of a boost that offsets the next drop.")] = _PAPER.rho,
    history: Annotated[int, typer.Option(min=1, help="H: the values that a valley is judged on.")] = _PAPER.history,
    tau: Annotated[float, typer.Option(min=0, help="The share of that level a valley is lifted to.")] = _PAPER.tau,
    eta: Annotated[float, typer.Option(min=0, help="The share of q2 that a valley must keep.")] = _PAPER.eta,
) -> None:
    """Run SEE over saved margins and print CSV with a score column. No model is loaded."""
    constants = SeeConstants(alpha, rho, history, tau, eta)
    streams: dict[str, See] = defaultdict(lambda: See(constants))
    lines = []
    for row in read_table(margins, _COLUMNS):
        q2, q3, p3, p4 = map(row.number, _COLUMNS[1:])
        if not row.text("stream") or q2 is None:
            raise row.error("stream and q2 are needed on every row")
        if q3 is None and q2 > 0:
            raise row.error("q3 is needed where q2 is above 0")
        step = streams[row.text("stream")].step(q2, q3, [p for p in (p3, p4) if p is not None])
        lines.append(
            [row.text("stream"), q2, q3, p3, p4, *(f"{x:.9f}" for x in (step.evidence, step.carried, step.score))]
        )
    if not lines:
        raise InputError(f"{margins}: no rows under the header")
    csv.writer(sys.stdout, lineterminator="\n").writerows([[*_COLUMNS, "evidence", "carried", "score"], *lines])
