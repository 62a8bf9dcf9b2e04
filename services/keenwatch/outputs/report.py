"""report.html: one page with nothing to fetch."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from keenwatch_client import Results
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb

_CURVE_STEPS = 1000


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{rest:04.1f}" if hours else f"{minutes}:{rest:04.1f}"


def _curve(decisions: Sequence[pb.Decision]) -> str:
    """Points in a 100 x 100 box. A long video keeps the peak of each run of decisions, so no spike is lost."""
    size, end_s = -(-len(decisions) // _CURVE_STEPS), decisions[-1].end_s
    points = []
    for run in (decisions[start : start + size] for start in range(0, len(decisions), size)):
        height = 100 - 100 * max(decision.probability for decision in run)
        points += [f"{100 * time_s / end_s:.2f},{height:.1f}" for time_s in (run[0].start_s, run[-1].end_s)]
    return " ".join(points)


def write_report(path: Path, videos: Iterable[Results]) -> None:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {
        "clock": clock,
        "curve": _curve,
        "word": enum_word,
        "base64": lambda data: base64.b64encode(data).decode(),
    }
    templates.get_template("report.html").stream(videos=videos).dump(str(path), "utf-8")
