"""What the serving layer costs: pushed streams through a real server whose stages only wait a set time.

Each stream sends a 640 x 360 JPEG a second on a connection of its own, from a random moment, and gets a decision every
2 s. A decision's embeddings are 8 MB, as Qwen3.5-9B's are for four frames. Added delay runs from when a frame was due
to be sent until its decision is back, less the stages' set time. The clients share the server's cores.
"""

import argparse
import asyncio
import itertools
import re
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path

import numpy as np
import psutil

from keenwatch.video.drawn import house_fire
from keenwatch.video.pictures import to_jpeg
from keenwatch_client import AsyncClient, Frame
from keenwatch_client.v1 import keenwatch_pb2 as pb

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from processes import Server, scripted_serving
from scripted import RAW

ENCODE_S, ASK_S = 0.1, 0.1
WARM_UP_S = 10
LIMIT_S = 0.25


def jpegs() -> list[bytes]:
    """Grainy, which is slow to decode, and too dull in red to alarm the scripted stages."""
    scene, noise = next(house_fire(1)) * [0.5, 1, 1], np.random.default_rng(0).normal(0, 8, (7, 360, 640, 1))
    return [to_jpeg((np.roll(scene, 20 * i, 1) + grain).clip(0, 255).astype(np.uint8)) for i, grain in enumerate(noise)]


async def stream(address: str, name: str, images: list[bytes], start_s: float, seconds: int) -> list[float]:
    """The added delay of each decision after the warm-up. One that was not scored counts as endless."""

    async def frames() -> AsyncIterator[Frame]:
        for second, image in zip(range(WARM_UP_S + seconds + 1), itertools.cycle(images)):
            await asyncio.sleep(start_s + second - time.monotonic())
            yield Frame(second, image + uuid.uuid4().bytes)  # So that the server has no embedding for it.

    delays = dict.fromkeys(range(WARM_UP_S + 2, WARM_UP_S + seconds + 1, 2), np.inf)
    async with AsyncClient(address) as client:
        async for event in client.frame_events(name, frames()):
            if event.decision.status == pb.Decision.STATUS_SCORED and (end_s := event.decision.end_s) in delays:
                delays[int(end_s)] = time.monotonic() - start_s - end_s - ENCODE_S - ASK_S
    return list(delays.values())


def cpu_seconds(server: Server) -> Counter[str]:
    used = Counter({"clients": time.process_time()})
    for process in server.processes():
        part = re.search(r"Coordinator|Encoder|Reasoner|Proxy|$", process.cmdline()[0])[0]
        used[part or "the rest"] += sum(process.cpu_times()[:2])
    return used


async def cores(server: Server, seconds: float) -> dict[str, float]:
    before, started = await asyncio.to_thread(cpu_seconds, server), time.monotonic()
    await asyncio.sleep(seconds)
    after = await asyncio.to_thread(cpu_seconds, server)
    return {part: (after[part] - before[part]) / (time.monotonic() - started) for part in after}


def megabytes(processes: list[psutil.Process]) -> float:
    return sum(process.memory_info().rss - process.memory_info().shared for process in processes) / 1e6


async def measure(server: Server, counts: list[int], seconds: int) -> None:
    images, processes = jpegs(), server.processes()
    idle, idle_mb = await cores(server, 10), megabytes(processes)
    idle_cores = sum(idle.values()) - idle["clients"]
    print(f"JPEGs of {np.mean([*map(len, images)]) / 1e3:.0f} kB. Idle: {idle_cores:.2f} cores, {idle_mb:.0f} MB")
    for count in sorted(counts):  # Memory that a larger run has freed would hide what a smaller one takes.
        starts = time.monotonic() + np.random.default_rng(count).uniform(0, 2, count)
        runs = asyncio.gather(
            *(stream(server.address, f"{count}-{i}", images, start_s, seconds) for i, start_s in enumerate(starts))
        )
        await asyncio.sleep(WARM_UP_S + 2)
        used, used_mb = await cores(server, seconds - 3), megabytes(processes)
        delays = np.concatenate(await runs)
        p50, p95, p99 = 1000 * np.percentile(delays, [50, 95, 99], method="higher")
        busy = sum(used.values()) - used["clients"]
        coordinator_ms = 2000 * (used["Coordinator"] - idle["Coordinator"]) / count
        print(
            f"{count} streams: added delay p50 {p50:.0f} ms, p95 {p95:.0f} ms, p99 {p99:.0f} ms "
            f"({'holds' if p95 < 1000 * LIMIT_S else 'FAILS'}); {np.isfinite(delays).sum()} of {len(delays)} scored\n"
            f"  each, above idle: {(busy - idle_cores) / count:.2%} of a core, {(used_mb - idle_mb) / count:.1f} MB\n"
            f"  the Coordinator, above idle: {coordinator_ms:.1f} ms a decision\n"
            f"  cores: {', '.join(f'{part} {share:.2f}' for part, share in used.items())}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--coordinators", type=int, default=1)
    parser.add_argument("--megabytes", type=float, default=8, help="of a decision's embeddings")
    given = parser.parse_args()
    settings = {"max_streams": max(given.streams), "replicas": {"coordinator": {"count": given.coordinators}}}
    settings["tuning"] = RAW  # Every window makes one call to the Encoder and one to the Reasoner.
    with (
        tempfile.TemporaryDirectory() as folder,
        scripted_serving(
            Path(folder), settings, encode_s=ENCODE_S, ask_s=ASK_S, width=int(given.megabytes * 2**20 / 256)
        ) as server,
    ):
        asyncio.run(measure(server, given.streams, given.seconds))
