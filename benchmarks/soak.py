"""A long overload of one `keenwatch serve` with the real model: is memory flat, and does every camera get a turn?

It measures how many busy cameras the server holds, then pushes at least twice as many live streams. No frame is sent
twice and no answer is reused. Every other camera shows a fight, whose incidents go first, and the rest a busy shop.
"""

import argparse
import asyncio
import itertools
import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from PIL import Image

from footage import ALARMING, BUSY
from keenwatch.config.settings import Live
from keenwatch.video.pictures import to_jpeg
from keenwatch.video.reader import VideoFile
from keenwatch_client import AsyncClient, Frame
from keenwatch_client.v1 import keenwatch_pb2 as pb

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from processes import Server, serving

CONFIG = "profile: cpu\ntuning: {window: {reuse_s: 0}}"
WARM_UP = 0.25  # Of the run. Recent pictures and embeddings take minutes to fill.
ROWS = 20
FLAT = 0.05
STARVED_S = 60

Scenes = list[list[np.ndarray]]
"""The pictures of each kind of camera."""


class Outcome(NamedTuple):
    camera: int
    time_s: float
    delay_s: float
    scored: bool


def scenes_of(path: Path) -> list[np.ndarray]:
    with VideoFile(path) as video:
        pictures = (Image.fromarray(frame.render(10**9)) for frame in itertools.islice(video, 0, None, 15))
        return [np.asarray(picture.resize((640, 360))) for picture in pictures]


def unique_jpegs(scenes: Scenes, seed: int) -> Iterator[bytes]:
    random = np.random.default_rng(seed)
    for scene in itertools.islice(itertools.cycle(scenes[seed % len(scenes)]), seed * 7, None):
        yield to_jpeg(scene.clip(0, 247) + random.integers(0, 8, (*scene.shape[:2], 1), np.uint8))


async def seconds_a_decision(client: AsyncClient, scenes: Scenes, every_s: float) -> float:
    """Flat out, with a stream of each kind at once. The first run warms the model up."""

    async def flat_out(seed: int, count: int) -> int:
        frames = [Frame(n * every_s, jpeg) for n, jpeg in zip(range(count), unique_jpegs(scenes, seed), strict=False)]
        events = client.frame_events(f"trial-{seed}", frames, scores_only=True, live=False)
        return sum([event.HasField("decision") async for event in events])

    await flat_out(100, 2)
    started = time.monotonic()
    decisions = sum(await asyncio.gather(flat_out(101, 12), flat_out(102, 12)))
    return (time.monotonic() - started) / decisions


async def camera(address: str, index: int, jpegs: Iterator[bytes], every_s: float, seconds: float) -> list[Outcome]:
    await asyncio.sleep(np.random.default_rng(index).uniform(0, 2))
    started = time.monotonic()

    async def frames() -> AsyncIterator[Frame]:
        for tick, jpeg in zip(range(int(seconds / every_s)), jpegs, strict=False):
            await asyncio.sleep(started + tick * every_s - time.monotonic())
            yield Frame(tick * every_s, jpeg)

    async with AsyncClient(address) as client:
        return [
            Outcome(index, d.end_s, time.monotonic() - started - d.end_s, d.status == pb.Decision.STATUS_SCORED)
            async for event in client.frame_events(f"camera-{index}", frames(), live=True)
            if (d := event.decision).end_s
        ]


def gigabytes(server: Server) -> Counter[str]:
    """By process title. Proportional set size, which counts a page that processes share once."""
    sizes: Counter[str] = Counter()
    for process in server.processes():
        with suppress(psutil.Error):
            title = " ".join(process.cmdline()).partition(" ")[0].rpartition(":")[2]
            sizes[Path(title).stem] += process.memory_full_info().pss / 1e9
    return sizes


async def memory_by_row(server: Server, seconds: float) -> list[float]:
    """The median of each row's samples, since a decision's working memory comes and goes."""
    started, rows, samples = time.monotonic(), [], max(1, round(seconds / ROWS / 10))
    for row in range(ROWS):
        sizes = []
        for sample in range(samples):
            await asyncio.sleep(started + seconds * (row + (sample + 1) / samples) / ROWS - time.monotonic())
            sizes.append(await asyncio.to_thread(gigabytes, server))
        rows.append(float(np.median([size.total() for size in sizes])))
        parts = ", ".join(f"{name} {np.median([size[name] for size in sizes]):.3f}" for name in sorted(sizes[-1]))
        print(f"{seconds * (row + 1) / ROWS / 60:5.1f} min: {rows[-1]:.3f} GB ({parts})", flush=True)
    return rows


def judge(memory: list[float], runs: list[list[Outcome]], seconds: float, bound_s: float) -> bool:
    settled = memory[int(ROWS * WARM_UP) :]
    spread = max(settled) / min(settled) - 1
    scored = [outcome for run in runs for outcome in run if outcome.scored]
    for name, third in (("first", 0), ("middle", 1), ("last", 2)):
        delays = [outcome.delay_s for outcome in scored if int(3 * outcome.time_s / (seconds + 1)) == third]
        p50, p95, worst = np.percentile(delays or [math.inf], [50, 95, 100])
        print(f"Delay in the {name} third: p50 {p50:.1f} s, p95 {p95:.1f} s, worst {worst:.1f} s")
    waits = [max(np.diff([0, *(outcome.time_s for outcome in run if outcome.scored), seconds])) for run in runs]
    for index, (run, wait_s) in enumerate(zip(runs, waits, strict=True)):
        share = np.mean([outcome.scored for outcome in run])
        kind = ("fight", "shop")[index % 2]
        print(f"Camera {index} ({kind}): {share:.0%} of {len(run)} windows scored, at most {wait_s:.0f} s apart")
    worst_s = max(outcome.delay_s for outcome in scored)
    checks = {
        f"memory after the warm-up varies by {spread:.1%} (at most {FLAT:.0%})": spread <= FLAT,
        f"the worst delay is {worst_s:.1f} s (at most {bound_s:.1f} s)": worst_s <= bound_s,
        f"the longest that a camera went unscored is {max(waits):.0f} s (at most {STARVED_S})": max(waits) <= STARVED_S,
    }
    for check, holds in checks.items():
        print(f"{'Holds' if holds else 'FAILS'}: {check}")
    return all(checks.values())


async def soak(server: Server, seconds: float, cameras: int | None) -> bool:
    scenes = [*map(scenes_of, (ALARMING, BUSY))]
    async with AsyncClient(server.address) as client:
        info = await client.info()
        decision_s = await seconds_a_decision(client, scenes, info.decision_every_s)
    holds = info.decision_every_s / decision_s
    cameras = cameras or max(2, math.ceil(2 * holds))
    print(f"A decision takes {decision_s:.2f} s, so it holds {holds:.1f} cameras. Pushing {cameras}.", flush=True)
    memory, *runs = await asyncio.gather(
        memory_by_row(server, seconds),
        *(camera(server.address, n, unique_jpegs(scenes, n), info.sample_every_s, seconds) for n in range(cameras)),
    )
    async with AsyncClient(server.address) as client:
        incidents = [each.incident async for each in client.incidents() if each.stream.name.startswith("camera-")]
    print(f"{len(incidents)} incidents, of which {sum(bool(each.description) for each in incidents)} were described")
    # A window waits until it is stale, then for at most a turn of every camera in the Encoder and in the Reasoner.
    return judge(memory, runs, seconds, Live().max_delay_s + 2 * cameras * decision_s)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--cameras", type=int, help="by default, twice what the server is measured to hold")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "k.yaml")).write_text(CONFIG)
        with serving(Path(folder), "--config", config) as server:
            passed = asyncio.run(soak(server, 60 * given.minutes, given.cameras))
    sys.exit(not passed)
