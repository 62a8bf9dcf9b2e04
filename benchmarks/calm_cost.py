"""CPU seconds for each window of calm footage, here and in another checkout, in turns. Loading is left out.

python benchmarks/calm_cost.py --against ../keenwatch-0.1.0
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from clips import PARTS, Clip
from footage import frames_of
from keenwatch.video.sampler import Sampler
from keenwatch.video.writer import write_video

HERE = Path(__file__).resolve().parents[1]
FPS = 4


def write(clip: Clip, folder: Path, seconds: float, height: int | None) -> None:
    folder.mkdir(exist_ok=True)
    samples = Sampler(1 / FPS, lambda frame: frame.render(10**9)).over(frames_of(clip.path, 0, seconds - 1 / FPS))
    images = (Image.fromarray(sample.picture) for sample in samples if not sample.last)
    if height:
        images = (image.resize((height * 16 // 9, height)) for image in images)
    images = (image.crop((0, 0, image.width // 2 * 2, image.height // 2 * 2)) for image in images)  # As H.264 needs.
    write_video(folder / clip.path.name, map(np.asarray, images), FPS)


def analyze(checkout: Path, videos: Path) -> tuple[float, pl.DataFrame]:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    paths = os.pathsep.join(str(checkout.resolve() / part) for part in ("services", "clients/python"))
    environment, before = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}, used()
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "keenwatch", "analyze", str(videos), "--scores-only", "--out", out]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return used() - before, pl.read_parquet(Path(out, "decisions.parquet"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--against", type=Path, required=True)
    parser.add_argument("--every", type=int, default=3, help="take every so many of the open calm cameras")
    parser.add_argument("--seconds", type=float, default=16, help="of each camera")
    parser.add_argument("--height", type=int, help="enlarge the pictures to 16:9 of this height")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    clips = [*{clip.camera: clip for clip in PARTS["open"] if clip.kind == "calm"}.values()][:: arguments.every]
    with tempfile.TemporaryDirectory() as scratch:
        full, short = Path(scratch, "full"), Path(scratch, "short")
        write(clips[0], short, 2, arguments.height)
        for clip in clips:
            write(clip, full, arguments.seconds, arguments.height)
        for _ in range(arguments.rounds):
            costs = []
            for checkout in (arguments.against, HERE):
                (loading_s, few), (total_s, rows) = analyze(checkout, short), analyze(checkout, full)
                costs.append((total_s - loading_s) / (len(rows) - len(few)))
                print(f"{checkout}: {costs[-1]:.3f} s a window; questions on {rows['q2'].count()} of {len(rows)}")
            print(f"ratio {costs[1] / costs[0]:.2f}", flush=True)


if __name__ == "__main__":
    main()
