"""Pair each recording's description with a reference."""

from dataclasses import dataclass
from pathlib import Path

from keenwatch.core.errors import InputError
from keenwatch.core.tables import read_table
from keenwatch.evaluation.names import name_some, video_key
from keenwatch.evaluation.results import Results


@dataclass(frozen=True)
class Described:
    video: str
    description: str
    reference: str


def read_references(path: Path, results: Results) -> list[Described]:
    """Only the videos that have a reference: the public sets do not cover every video."""
    rows = [row for row in read_table(path, ["video", "description"]) if row.text("description")]
    if not rows:
        raise InputError(f"{path}: no descriptions")
    results.require([row.text("video") for row in rows], path)
    pairs: dict[str, Described] = {}
    undescribed = []
    for row in rows:
        video = row.text("video")
        key = video_key(video)
        if key in pairs:
            raise row.error(f"a second description of {video}; give one for each video")
        description = results.videos[key].description
        if description is None:
            undescribed.append(video)
        else:
            pairs[key] = Described(video, description, row.text("description"))
    if undescribed:
        raise InputError(f"{results.folder}: no description of {name_some(undescribed)}; analyze without --scores-only")
    return list(pairs.values())
