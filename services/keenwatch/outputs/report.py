"""report.html: one page with nothing to fetch."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from keenwatch.outputs.views import views
from keenwatch_client import Results


def write_report(path: Path, videos: Iterable[Results], failures: Mapping[str, str] | None = None) -> None:
    """`failures` says why each video that has no results was not analysed."""
    views().get_template("report.html").stream(videos=videos, failures=failures or {}).dump(str(path), "utf-8")
