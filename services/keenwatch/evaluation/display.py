"""Print a report for a person to read."""

from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table

from keenwatch.evaluation.report import Report

_PERCENT = ".2%"


def print_report(report: Report) -> None:
    console = Console(markup=False, highlight=False)
    table = Table("Measure", "Value", *(["95% interval"] if "intervals" in report else []), box=box.SIMPLE)
    for title, name, value, style in _measures(report):
        interval = report.get("intervals", {}).get(name)
        bounds = [" to ".join(_show(bound, style) for bound in interval)] if interval else []
        table.add_row(title, _show(value, style), *bounds)
    console.print(f"{report['videos']:,} videos, {report['frames']:,} frames", table)
    for heading, key in (("Kind", "classes"), ("Folder", "folders")):
        if len(report.get(key, ())) > 1:
            console.print(_groups_table(heading, report[key]))
    for note in report["notes"]:
        console.print(f"Note: {note}", soft_wrap=True)


def _measures(report: Report) -> Iterator[tuple[str, str, float | None, str]]:
    for name in ("auc", "ap"):
        yield f"{name.upper()}, completed", name, report[name], _PERCENT
    for name in ("auc", "ap"):
        yield f"{name.upper()}, available", f"available_{name}", report["available"][name], _PERCENT
    yield "AUC, whole clips", "clip_auc", report["clips"]["auc"], _PERCENT
    if report["clips"]["same_camera_pairs"]:
        yield "AUC, clips of one camera", "same_camera_auc", report["clips"]["same_camera_auc"], _PERCENT
    sections = [
        (report.get("incidents", {}), _PERCENT, {"recall": "Incident recall"}),
        (
            report.get("incidents", {}),
            ".1f",
            {"false_alarms_per_hour": "False alarms per camera-hour", "median_delay_s": "Median delay to alarm, s"},
        ),
        (
            report.get("calm", {}),
            _PERCENT,
            {"share_of_cameras": "Calm cameras that ever alarm", "share_of_time": "Calm time in alarm"},
        ),
        (
            report,
            _PERCENT,
            {"tiou": "TIoU", "tiou_centre_box": "TIoU, fixed centre box", "tiou_whole_frame": "TIoU, whole frame"},
        ),
        (
            report.get("descriptions", {}),
            ".3f",
            {"bleu": "BLEU", "rouge_l": "ROUGE-L", "meteor": "METEOR", "cider": "CIDEr"},
        ),
        (report.get("judge", {}), ".3f", {name: f"Judge: {name}" for name in report.get("judge", {})}),
    ]
    for values, style, titles in sections:
        yield from ((title, name, values[name], style) for name, title in titles.items() if name in values)


def _groups_table(heading: str, groups: dict[str, Report]) -> Table:
    table = Table(heading, "Videos", "AUC", "AP", "AUC avail.", "AP avail.", "Clip AUC", "Found", box=box.SIMPLE)
    for name, group in groups.items():
        values = [group["auc"], group["ap"], *group["available"].values(), group["clips"]["auc"]]
        incidents = group.get("incidents", {})
        found = f"{incidents['found']} of {incidents['labelled']}" if incidents.get("labelled") else "-"
        table.add_row(name, str(group["videos"]), *(_show(value, ".1%") for value in values), found)
    return table


def _show(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
