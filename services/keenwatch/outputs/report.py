"""report.html: one page with nothing to fetch."""

from collections.abc import Iterable
from pathlib import Path

from keenwatch.outputs.views import views
from keenwatch_client import Results


def write_report(path: Path, videos: Iterable[Results]) -> None:
    views().get_template("report.html").stream(videos=videos).dump(str(path), "utf-8")
