"""Time and memory of the same videos through `keenwatch analyze`, in one process and through a server."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from capacity import scenes
from films import film, recording
from footage import FOOTAGE

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from processes import KEENWATCH, serving

SHORT, DOUBTFUL = FOOTAGE / "fights/nofi053.mp4", FOOTAGE / "ucf/Shoplifting039_x264.mp4"


@contextmanager
def peak_memory(processes: Callable[[], list[psutil.Process]]) -> Iterator[list[float]]:
    """In GB of proportional set size, which counts a page that processes share once."""
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(3):
            with suppress(psutil.Error):
                peak[0] = max(peak[0], sum(process.memory_full_info().pss for process in processes()) / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    done.set()


def analyze(label: str, videos: list[Path], *options: object) -> list[float]:
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        command = [*KEENWATCH, "analyze", *videos, "--out", out, *options]
        process = subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        with peak_memory(lambda: [psutil.Process(process.pid)]) as peak:
            said = next(line for line in process.communicate()[0].splitlines() if line.startswith("Analysed"))
        print(f"{label}: {time.perf_counter() - started:.1f} s in all, {peak[0]:.2f} GB. {said}", flush=True)
        return pq.read_table(Path(out, "decisions.parquet"))["score"].to_pylist()


def main() -> None:
    started = time.perf_counter()
    subprocess.run([*KEENWATCH, "--help"], capture_output=True, check=True)
    print(f"--help: {time.perf_counter() - started:.2f} s")
    clips = [film(scene, "720p") for scene in scenes("busy")]
    inputs = {"one decision": [SHORT], "720p clips": clips, "doubtful": [DOUBTFUL]}
    inputs["720p recordings"] = [recording(clip, 120) for clip in clips[:6]]
    local = [analyze(f"{name}, in process", videos, "--profile", "cpu") for name, videos in inputs.items()]
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        with serving(Path(scratch), "--profile", "cpu") as server, peak_memory(server.processes) as peak:
            print(f"serve is ready after {time.perf_counter() - started:.1f} s")
            remote = [analyze(f"{name}, served", videos, "--server", server.address) for name, videos in inputs.items()]
        gap = max(abs(a - b) for a, b in zip(chain(*local), chain(*remote), strict=True))
        print(f"serve: {peak[0]:.2f} GB; scores differ by at most {gap:.4f}")


if __name__ == "__main__":
    main()
