"""Every labelled clip of the evaluation data, the camera that it comes from, and which cameras are sealed."""

import hashlib
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from keenwatch.core.tables import read_table

DATA = Path(os.environ["KEENWATCH_TEST_DATA"])
MOTORWAY = "c014"
"""Its 53 clips are a test of their own, and count once among the calm cameras."""
FOLDS = 4

# Clips of one scene or one recording. These groups are model-labelled, from each clip's first frame.
_TOGETHER = (
    "fi005 fi006 fi008 fi011 nofi150",
    "fi015 nofi017",
    "fi020 fi022 fi023 fi025 nofi045 nofi046",
    "fi033 fi039 fi041 nofi029 nofi030 nofi033",
    "fi046 nofi023",
    "fi059 fi063 nofi148",
    "fi075 fi076",
    "fi079 fi080 fi081",
    "fi097 nofi014",
    "fi106 fi108",
    "fi110 nofi034",
    "fi137 nofi105",
    "nofi053 nofi054",
    "nofi061 nofi092",
    "crashes016 crashes018 crashes019 crashes023 crashes025 crashes026",
)
_GROUPS = {name: group.split()[0] for group in _TOGETHER for name in group.split()}
_KINDS_BY_FOLDER = {"crashes": "crash", "crimes": "crime", "fires": "fire", "slips": "fall", "calm": "calm"}
_KINDS_BY_LABEL = {
    "arson": "fire",
    "explosion": "fire",
    "roadaccidents": "crash",
    "fighting": "crime",
    "shoplifting": "crime",
    "normal": "calm",
}


@dataclass(frozen=True)
class Clip:
    path: Path
    camera: str
    kind: str
    """calm, crash, crime, fall, fire or fight; `no fight` and `no fall` are those two sets' normal clips."""
    span: tuple[float, float] | None = None
    """When its event happens, where that is known."""

    @property
    def has_event(self) -> bool:
        return self.kind != "calm" and not self.kind.startswith("no ")


def _read() -> list[Clip]:
    clips = []
    for row in read_table(DATA / "field/clips.csv", ["video", "camera"]):
        path = DATA / "field" / row.text("video")
        clips.append(Clip(path, _GROUPS.get(path.stem, row.text("camera")), _KINDS_BY_FOLDER[path.parent.name]))
    for row in read_table(DATA / "footage/labels.csv", ["video", "label", "start_s", "end_s"]):
        path, label = DATA / "footage" / row.text("video"), row.text("label")
        camera, kind = _GROUPS.get(path.stem, path.stem), _KINDS_BY_LABEL.get(label, label)
        if path.parent.name in ("falls", "fights") and label == "normal":
            kind = f"no {path.parent.name[:-1]}"
        if path.parent.name == "falls":
            camera = path.stem.partition("_")[0]  # One person and home.
        elif path.stem.startswith("walkway"):
            camera = "walkway"
        span = None if label == "normal" else (float(row.text("start_s")), float(row.text("end_s")))
        clips.append(Clip(path, camera, kind, span))
    return clips


def hashed(camera: str) -> bytes:
    """An order that nobody chose."""
    return hashlib.sha256(camera.encode()).digest()


def _deal(clips: list[Clip]) -> dict[str, int | None]:
    """Within each kind, cameras go in the order of their names' hashes. Every third is sealed, and has no fold."""
    kinds: dict[str, set[str]] = defaultdict(set)
    for clip in clips:
        kinds[clip.camera].add(clip.kind)
    by_kind = defaultdict(list)
    for camera in sorted(kinds.keys() - {MOTORWAY}, key=hashed):
        by_kind[min(kinds[camera])].append(camera)  # An event's kind sorts before its set's normal clips.
    folds: dict[str, int | None] = {MOTORWAY: 0}
    for cameras in by_kind.values():
        folds |= dict.fromkeys(cameras[1::3])
        folds |= {camera: n % FOLDS for n, camera in enumerate(c for c in cameras if c not in cameras[1::3])}
    return folds


CLIPS = _read()
FOLD = _deal(CLIPS)
"""By camera."""
PARTS = {
    "open": [clip for clip in CLIPS if FOLD[clip.camera] is not None],
    "sealed": [clip for clip in CLIPS if FOLD[clip.camera] is None],
    "all": CLIPS,
}
