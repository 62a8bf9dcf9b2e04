"""Time and memory of the same videos through `keenwatch analyze`, in one process and through a server."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from footage import FOOTAGE

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from processes import KEENWATCH, serving

SHORT, LONG = FOOTAGE / "fights/nofi053.mp4", FOOTAGE / "ucf/Shoplifting039_x264.mp4"
EVERY_DECISION = "profile: cpu\ntuning: {window: {reuse_s: 0}}"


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


def analyze(label: str, video: Path, *options: object) -> list[float]:
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        command = [*KEENWATCH, "analyze", video, "--out", out, *options]
        process = subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        with peak_memory(lambda: [psutil.Process(process.pid)]) as peak:
            said = next(line for line in process.communicate()[0].splitlines() if line.startswith("Analysed"))
        print(f"{label}: {time.perf_counter() - started:.1f} s in all, {peak[0]:.2f} GB. {said}", flush=True)
        return pq.read_table(Path(out, "decisions.parquet"))["score"].to_pylist()


def main() -> None:
    started = time.perf_counter()
    subprocess.run([*KEENWATCH, "--help"], capture_output=True, check=True)
    print(f"--help: {time.perf_counter() - started:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "k.yaml")
        config.write_text(EVERY_DECISION)
        analyze("one decision, in process", SHORT, "--config", config, "--scores-only")
        local = analyze("long, in process", LONG, "--config", config)
        started = time.perf_counter()
        with serving(Path(scratch), "--config", config) as server, peak_memory(server.processes) as peak:
            print(f"serve is ready after {time.perf_counter() - started:.1f} s")
            analyze("one decision, through the server", SHORT, "--server", server.address, "--scores-only")
            remote = analyze("long, through the server", LONG, "--server", server.address)
        gap = max(abs(a - b) for a, b in zip(local, remote, strict=True))
        print(f"serve: {peak[0]:.2f} GB; scores differ by at most {gap:.4f}")


if __name__ == "__main__":
    main()
