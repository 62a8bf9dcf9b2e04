"""Reproduce URF-HVAA's figures with Keenwatch's IntraTR and measures, the authors' outputs standing in for the models.

    KEENWATCH_TEST_DATA=FOLDER python benchmarks/recorded.py

Prints each expected value beside the measured one, then times `keenwatch evaluate` on XD-Violence.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from keenwatch.core.methods.intratr import is_doubtful, smooth, stretch_length, suspicious_stretch
from keenwatch.core.methods.tags import parse_tags
from keenwatch.evaluation.descriptions import measure_descriptions
from keenwatch.evaluation.frames import pool_frames
from keenwatch.evaluation.labels import read_labels
from keenwatch.evaluation.references import Described
from keenwatch.evaluation.results import read_results
from keenwatch.evaluation.tiou import Corners, LocatedFrame, measure_tiou
from keenwatch.evaluation.videos import pair_videos

CLIP_FRAMES = 16
MIN_STRETCH_FRAMES = 300
MARGIN = 0.05
SIGMA_CLIPS = 10
WIDTH, HEIGHT = 320, 240
UCF_FPS, XD_FPS = 30.0, 24.0
TIME_LIMIT_S = 10.0

# A row of videos.parquet, with each column of clips.parquet as a list.
Recording = dict[str, Any]


@dataclass(frozen=True)
class Check:
    name: str
    expected: float
    measured: float
    tolerance: float = 0.0

    @property
    def passed(self) -> bool:
        return abs(self.measured - self.expected) <= self.tolerance


def read_recordings(folder: Path) -> list[Recording]:
    clips = pl.read_parquet(folder / "clips.parquet").sort("frame").group_by("video").agg(pl.all())
    return pl.read_parquet(folder / "videos.parquet").join(clips, on="video").sort("video").to_dicts()


def write_results(recordings: list[Recording], column: str, fps: float, out: Path) -> None:
    """Smooth the scores and save them as `keenwatch analyze` would."""
    tiles = [
        pl.DataFrame({"frame": video["frame"], "score": smooth(video[column], SIGMA_CLIPS)}).select(
            stream=pl.lit(video["video"] + ".mp4"),
            start_s=pl.col("frame") / fps,
            end_s=(pl.col("frame") + CLIP_FRAMES).clip(upper_bound=video["frames"]) / fps,
            score="score",
        )
        for video in recordings
    ]
    pl.concat(tiles).write_parquet(out / "decisions.parquet")
    details = [{"stream": video["video"] + ".mp4", "fps": fps, "frames": video["frames"]} for video in recordings]
    pl.DataFrame(details).write_parquet(out / "videos.parquet")


def check_scores(
    name: str, recordings: list[Recording], column: str, folder: Path, fps: float, frames: int, **expected: float
) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as out:
        write_results(recordings, column, fps, Path(out))
        videos = pair_videos(read_results(Path(out)), read_labels(folder / "annotations.txt"))
    pool = pool_frames(videos, "completed")
    yield Check(f"{name}: frames", frames, int(pool.frames.sum()))
    for measure, value in pool.measure().items():
        yield Check(f"{name}: {measure.upper()}", expected[measure], 100 * (value or 0.0), 0.02)


def check_second_look(recordings: list[Recording]) -> Iterator[Check]:
    """Sets each recording's `refined_score`: the recorded second ratings where Keenwatch would ask for them."""
    agreeing = gated = changed = as_recorded = 0
    for video in recordings:
        starts, first = video["frame"], video["first_score"]
        length = stretch_length(starts[-1], MIN_STRETCH_FRAMES)
        stretch = suspicious_stretch(starts, first, video["frames"], length, cut_short=True)
        doubtful = is_doubtful(stretch.surrogate, first, MARGIN)
        video["refined_score"] = video["final_score"] if doubtful and parse_tags(video["raw_tags"]) else first
        agreeing += abs(stretch.surrogate - video["surrogate"]) <= 0.001
        gated += doubtful
        changed += video["refined_score"] != first
        as_recorded += video["refined_score"] == video["final_score"]
    yield Check("Surrogates within 0.001", 290, agreeing)
    yield Check("Videos through the gate", 22, gated)
    yield Check("Videos changed by the second look", 21, changed)
    yield Check("Videos that end with the recorded scores", 290, as_recorded)


def check_boxes(folder: Path) -> Iterator[Check]:
    def corners(pixels: list[int]) -> Corners:
        return pixels[0] / WIDTH, pixels[1] / HEIGHT, pixels[2] / WIDTH, pixels[3] / HEIGHT

    boxes = pl.read_parquet(folder / "boxes.parquet")
    for prior, expected in {"none": 24.09, "tags": 25.56, "class": 25.31}.items():
        rows = boxes.filter(prior=prior).select("truth", "predicted", "confidence").iter_rows()
        measured = measure_tiou(
            [LocatedFrame(corners(truth), corners(box) if box else None, confidence) for truth, box, confidence in rows]
        )
        yield Check(f"TIoU, hint: {prior}", expected, 100 * measured["tiou"], 0.02)
    yield Check("TIoU, fixed centre box", 33.3, 100 * measured["tiou_centre_box"], 0.05)
    yield Check("TIoU, whole frame", 23.1, 100 * measured["tiou_whole_frame"], 0.05)


def check_descriptions(recordings: list[Recording]) -> Iterator[Check]:
    pairs = [
        Described(video["video"], video["description"], video["reference_description"])
        for video in recordings
        if video["reference_description"]
    ]
    measured = measure_descriptions(pairs)
    yield Check("Described videos", 251, len(pairs))
    for name, key, expected in (("BLEU", "bleu", 0.344), ("ROUGE-L", "rouge_l", 0.188), ("CIDEr", "cider", 0.023)):
        yield Check(name, expected, measured[key] or 0.0, 0.002)


def run_checks(recorded: Path) -> Iterator[Check]:
    ucf_folder, xd_folder = recorded / "ucf-crime", recorded / "xd-violence"
    ucf, xd = read_recordings(ucf_folder), read_recordings(xd_folder)
    yield from check_second_look(ucf)
    yield from check_scores("UCF-Crime, first", ucf, "first_score", ucf_folder, UCF_FPS, 1_111_808, auc=81.95, ap=34.80)
    yield from check_scores(
        "UCF-Crime, final", ucf, "refined_score", ucf_folder, UCF_FPS, 1_111_808, auc=84.36, ap=36.16
    )
    yield from check_scores("XD-Violence, final", xd, "final_score", xd_folder, XD_FPS, 2_335_801, auc=91.34, ap=68.07)
    yield from check_boxes(ucf_folder)
    yield from check_descriptions(ucf)


def time_evaluate(folder: Path, runs: int = 3) -> float:
    """Median seconds for the whole command, start-up included."""
    seconds = []
    with tempfile.TemporaryDirectory() as out:
        write_results(read_recordings(folder), "final_score", XD_FPS, Path(out))
        command = [str(Path(sys.executable).with_name("keenwatch")), "evaluate", out, "--json"]
        for _ in range(runs):
            started = time.perf_counter()
            subprocess.run([*command, "--labels", str(folder / "annotations.txt")], check=True, stdout=subprocess.PIPE)
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def main() -> int:
    if not (data := os.environ.get("KEENWATCH_TEST_DATA")):
        sys.exit("set KEENWATCH_TEST_DATA to the folder that holds recorded/")
    recorded = Path(data) / "recorded"
    checks = list(run_checks(recorded))
    print(f"{'':42}{'expected':>10}{'measured':>10}")
    for check in checks:
        measured = round(check.measured, 4)
        print(f"{check.name:42}{check.expected:>10}{measured:>10}  {'ok' if check.passed else 'DIFFERS'}")
    seconds = time_evaluate(recorded / "xd-violence")
    print(f"keenwatch evaluate on XD-Violence: {seconds:.1f} s (limit {TIME_LIMIT_S:.0f} s)")
    return 0 if seconds < TIME_LIMIT_S and all(check.passed for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
