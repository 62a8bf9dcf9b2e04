"""The templates that report.html and the console share, and the filters that they use."""

import base64
from datetime import UTC, datetime

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from keenwatch.outputs.chart import Chart
from keenwatch_client.results import enum_word, has_score
from keenwatch_client.v1 import keenwatch_pb2 as pb

_DATES_S = (1e9, 1e10)  # 2001 to 2286. A time outside these counts from something other than 1970.


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds), 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return "-" * (seconds < 0) + (f"{hours}:{minutes:02}:{rest:04.1f}" if hours else f"{minutes}:{rest:04.1f}")


def _date(seconds: float) -> datetime | None:
    return datetime.fromtimestamp(int(seconds), UTC) if _DATES_S[0] <= seconds < _DATES_S[1] else None


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def verdict_of(summary: pb.Summary) -> str:
    """A recording is normal only if all of it was seen."""
    return "abnormal" if summary.abnormal else "incomplete" if summary.damage else "normal"


def inline_jpeg(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def views(*packages: str) -> Environment:
    """With the `templates` folders of `packages` as well. Whatever is put into a page is escaped."""
    loaders = [PackageLoader(package) for package in (*packages, __package__)]
    templates = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader(__package__, "static")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "chart": Chart,
        "clock": clock,
        "date": _date,
        "duration": _duration,
        "inline_jpeg": inline_jpeg,
        "verdict_of": verdict_of,
        "word": enum_word,
    }
    templates.tests["scored"] = has_score
    templates.globals["DISMISSED"] = pb.Incident.VERDICT_DISMISSED
    return templates
