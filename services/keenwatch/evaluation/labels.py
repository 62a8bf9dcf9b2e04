"""Read which videos, or parts of them, are abnormal: a table in seconds, or a benchmark's annotations in frames."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from keenwatch.core.errors import InputError
from keenwatch.core.tables import Row, read_table, read_text
from keenwatch.evaluation.names import video_folder, video_key, video_name

_NORMAL = "normal"
_TABLE_HEADER = re.compile(r"\bvideo\b.*\blabel\b|\blabel\b.*\bvideo\b|\bstart_s\b", re.IGNORECASE)
_ANNOTATION = re.compile(r"(?P<video>\S+)(?:\s+(?P<classes>[^\W\d]\S*))?(?P<frames>(?:\s+(?:-1|\d+))*)")
_XD_FPS = 24.0
_XD_CLASSES = {"b1": "fighting", "b2": "shooting", "b4": "riot", "b5": "abuse", "b6": "car_accident", "g": "explosion"}


@dataclass(frozen=True)
class Label:
    video: str
    classes: frozenset[str] = frozenset()
    ranges: frozenset[tuple[float, float]] = frozenset()
    """Both ends are included. A normal video has none, and nor does one that is labelled as a whole."""
    camera: str = ""


@dataclass(frozen=True)
class Labels:
    path: Path
    videos: Mapping[str, Label]  # by video_key
    in_frames: bool = False
    is_xd_violence: bool = False

    @property
    def default_fps(self) -> float:
        return _XD_FPS if self.is_xd_violence else 30.0

    def find(self, video: str) -> Label | None:
        key = video_key(video)
        if key not in self.videos and self.is_xd_violence and key.endswith("label_a"):
            return Label(video_name(video))  # XD-Violence does not list its normal videos
        return self.videos.get(key)


def read_labels(path: Path) -> Labels:
    text = read_text(path)
    if path.suffix.lower() in (".csv", ".tsv") or _TABLE_HEADER.search(text):
        rows = read_table(path, ["video", "label"], ["start_s", "end_s", "camera"])
        return Labels(path, _merge(path, map(_parse_row, rows)))
    return _parse_annotations(path, text)


def _parse_row(row: Row) -> Label:
    video, label = row.text("video"), unicodedata.normalize("NFKC", row.text("label")).casefold().rstrip(".")
    if not video or not label:
        raise row.error("video and label must both be filled in")
    camera = row.text("camera").casefold()
    if label == _NORMAL:
        return Label(video, camera=camera)
    start, end = row.number("start_s"), row.number("end_s")
    if start is None and end is None:
        return Label(video, frozenset([label]), camera=camera)
    if start is None or end is None:
        raise row.error(f"{row.text('label')!r} needs start_s and end_s, or neither to label the whole video")
    if not 0 <= start <= end:
        raise row.error(f"{start:g} to {end:g} is not a range of seconds from the video's start")
    return Label(video, frozenset([label]), frozenset([(start, end)]), camera)


def _parse_annotations(path: Path, text: str) -> Labels:
    labels, has_classes = [], set()
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line or line.startswith("#"):
            continue
        where = f"{path}, line {number}"
        match = _ANNOTATION.fullmatch(line)
        if match is None:
            raise InputError(f"{where}: expected a name, a class and whole frame numbers, separated by spaces")
        has_classes.add(match["classes"] is not None)
        if len(has_classes) > 1:
            raise InputError(f"{where}: some lines have a class and some do not")
        classes = match["classes"].casefold().split(",") if match["classes"] else _xd_classes(match["video"])
        ranges = _frame_ranges(match["frames"], where)
        if bool(ranges) == (classes == [_NORMAL]):
            raise InputError(f"{where}: a normal video has no frame range, and any other has at least one")
        labels.append(Label(match["video"], frozenset(classes) - {_NORMAL}, ranges))
    return Labels(path, _merge(path, labels), in_frames=True, is_xd_violence=has_classes == {False})


def _frame_ranges(numbers: str, where: str) -> frozenset[tuple[float, float]]:
    frames = [int(number) for number in numbers.split()]
    pairs = [pair for pair in zip(frames[::2], [*frames[1::2], -1], strict=False) if pair != (-1, -1)]
    for first, last in pairs:
        if not 0 <= first <= last:
            raise InputError(f"{where}: frame {first} needs a last frame at or after it")
    return frozenset(pairs)


def _xd_classes(video: str) -> list[str]:
    """XD-Violence names end in their classes, as in '..._label_B2-G-0'."""
    codes = video_key(video).rpartition("label_")[2].split("-")
    if codes == ["a"]:
        return [_NORMAL]
    return [_XD_CLASSES[code] for code in codes if code in _XD_CLASSES] or ["abnormal"]


def _merge(path: Path, labels: Iterable[Label]) -> dict[str, Label]:
    by_video: dict[str, list[Label]] = defaultdict(list)
    for label in labels:
        by_video[video_key(label.video)].append(label)
    if not by_video:
        raise InputError(f"{path}: no video is labelled")
    for first, *others in by_video.values():
        for other in others:
            if video_folder(other.video) != video_folder(first.video):
                raise InputError(f"{path}: {first.video} and {other.video} have the same name; rename one")
            if bool(other.classes) != bool(first.classes):
                raise InputError(f"{path}: {first.video} is labelled both normal and abnormal; list only its incidents")
            if bool(other.ranges) != bool(first.ranges):
                raise InputError(f"{path}: {first.video} has rows with times and without; give times in all or none")
        if len(cameras := sorted({label.camera for label in (first, *others)} - {""})) > 1:
            raise InputError(f"{path}: {first.video} is given two cameras, {cameras[0]} and {cameras[1]}")
    return {
        key: Label(
            parts[0].video,
            frozenset(name for part in parts for name in part.classes),
            frozenset(span for part in parts for span in part.ranges),
            max(part.camera for part in parts),
        )
        for key, parts in by_video.items()
    }
