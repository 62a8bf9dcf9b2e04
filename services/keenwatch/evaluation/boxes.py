"""Read annotated boxes, and run the localizer on their frames."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from keenwatch.core.errors import InputError
from keenwatch.core.tables import Row, read_table
from keenwatch.evaluation.names import name_some, video_key
from keenwatch.evaluation.results import Results
from keenwatch.evaluation.tiou import Corners, LocatedFrame

_NUMBERS = ("time_s", "x1", "y1", "x2", "y2")


@dataclass(frozen=True, order=True)
class Annotation:
    time_s: float
    corners: Corners


def read_boxes(path: Path, results: Results) -> dict[str, list[Annotation]]:
    """Each video's annotations in time order, by video_key."""
    rows = read_table(path, ["video", *_NUMBERS])
    if not rows:
        raise InputError(f"{path}: no boxes")
    annotations: dict[str, list[Annotation]] = defaultdict(list)
    for row in rows:
        annotations[video_key(row.text("video"))].append(_parse_row(row))
    results.require([row.text("video") for row in rows], path)
    return {key: sorted(annotations[key]) for key in sorted(annotations)}


def locate_frames(
    annotations: Mapping[str, Sequence[Annotation]], results: Results, profile: str | None, model: str | None
) -> list[list[LocatedFrame]]:
    """For each video, the localizer's box on every annotated frame, with the video's tags as its hint."""
    requests = [
        (Path(results.videos[key].stream), [frame.time_s for frame in frames], results.videos[key].tags)
        for key, frames in annotations.items()
    ]
    if missing := [str(path) for path, _, _ in requests if not path.is_file()]:
        raise InputError(f"{name_some(missing)}: no such video; run from the folder where `keenwatch analyze` ran")

    from keenwatch.analysis.recordings.locate import locate_annotated  # brings in torch

    return [
        [
            LocatedFrame(frame.corners)
            if box is None
            else LocatedFrame(frame.corners, (box.x1, box.y1, box.x2, box.y2), box.confidence)
            for frame, box in zip(frames, boxes, strict=True)
        ]
        for frames, boxes in zip(annotations.values(), locate_annotated(requests, profile, model), strict=True)
    ]


def _parse_row(row: Row) -> Annotation:
    numbers = [number for number in map(row.number, _NUMBERS) if number is not None]
    if len(numbers) < len(_NUMBERS) or not row.text("video"):
        raise row.error(f"video, {', '.join(_NUMBERS)} must all be filled in")
    time_s, x1, y1, x2, y2 = numbers
    if time_s < 0:
        raise row.error(f"time_s is {time_s:g}, before the video's start")
    if not (0 <= x1 < x2 <= 1 and 0 <= y1 < y2 <= 1):
        raise row.error("corners are fractions of the picture, from 0 to 1, with x1 < x2 and y1 < y2")
    return Annotation(time_s, (x1, y1, x2, y2))
