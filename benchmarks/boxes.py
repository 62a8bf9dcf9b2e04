"""TIoU of the localizer on the footage's boxes, as filmed and placed off-centre on a larger canvas."""

import argparse
import asyncio
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from footage import FOOTAGE, LABELS, cached_stages, is_for_choosing
from keenwatch.analysis.recordings.locate import locate_frames
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.settings import load_settings
from keenwatch.core.modes import Mode
from keenwatch.core.tables import read_table
from keenwatch.evaluation.tiou import LocatedFrame, measure_tiou
from keenwatch.video.reader import VideoFile
from keenwatch.video.writer import write_video

CORNERS = ("x1", "y1", "x2", "y2")
CANVAS = 2
FITTING_TAGS = {
    "fighting": "fight",
    "arson": "fire or smoke",
    "explosion": "fire or smoke",
    "roadaccidents": "traffic accident",
    "shoplifting": "theft",
}


def on_canvas(source: Path, target: Path, across: int, down: int) -> Path:
    with VideoFile(source) as video:
        pictures = [frame.render(10**9) for frame in video]
    height, width, _ = pictures[0].shape
    padding = [(down * height, (CANVAS - 1 - down) * height), (across * width, (CANVAS - 1 - across) * width), (0, 0)]
    write_video(target, (np.pad(p, padding, constant_values=96) for p in pictures), round(video.frames / video.end_s))
    return target


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path("build/answers.db"))
    settings = load_settings(profile="cpu")
    profile = settings.resolved_profile()
    stages = cached_stages(profile, parser.parse_args().cache)
    truths = defaultdict(list)
    for row in read_table(FOOTAGE / "boxes.csv", ["video", "time_s", *CORNERS]):
        truths[row.text("video")].append([row.number(name) for name in ("time_s", *CORNERS)])

    for placing in ("as filmed", "off-centre"):
        located = {}
        with tempfile.TemporaryDirectory() as scratch:
            for index, (video, rows) in enumerate(truths.items()):
                path, boxes = FOOTAGE / video, np.array(rows)[:, 1:]
                if placing == "off-centre":
                    corner = (index % 2, index // 2 % 2)
                    path, boxes = on_canvas(path, Path(scratch, "v.mp4"), *corner), (boxes + corner * 2) / CANVAS
                spec = StreamSpec(str(path), Mode.FILE, profile, settings.camera(video))
                found = await locate_frames(spec, stages, [row[0] for row in rows], [FITTING_TAGS[LABELS[video]]])
                located[video] = [
                    LocatedFrame(tuple(truth), tuple(getattr(box, name) for name in CORNERS), box.confidence)
                    for truth, box in zip(boxes, found, strict=True)
                ]
        for split, wanted in (("choosing", [True]), ("held-out", [False]), ("all", [True, False])):
            frames = [frame for video in located if is_for_choosing(video) in wanted for frame in located[video]]
            print(f"{placing}, {split} ({len(frames)} frames): {measure_tiou(frames)}")


if __name__ == "__main__":
    asyncio.run(main())
