"""How many real-time cameras one `keenwatch serve` holds: add some until one drops a window or p95 delay passes 2 s.

Each camera pushes only the frames that the profile samples, as JPEGs from a 720p, 10 fps H.264 file with sensor noise.
A busy camera has motion throughout, and a quiet one for a tenth of the time. An alarming one shows a fight throughout.
"""

import argparse
import asyncio
import itertools
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from footage import ALARMING, BUSY
from keenwatch.video.pictures import Picture, from_jpeg, to_jpeg
from keenwatch.video.reader import VideoFile
from keenwatch.video.sampler import Sampler
from keenwatch.video.writer import write_video
from keenwatch_client import AsyncClient, Frame
from keenwatch_client.v1 import keenwatch_pb2 as pb

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from processes import serving

FPS = 10
DELAY_LIMIT_S = 2.0
KINDS = {
    "busy": (BUSY, (0, 1800), 1.0, 1),
    "quiet": (BUSY, (0, 1800), 0.1, 4),
    "alarming": (ALARMING, (570, 840), 1.0, 1),
}
"""The scene, its frames, the share of the time that it moves, and how many cameras are added at a time."""


def film(
    scene: Path, frames: tuple[int, int], path: Path, seconds: int, moving_share: float, every_s: float
) -> list[bytes]:
    with VideoFile(scene) as video:
        source = [Image.fromarray(frame.render(10**9)) for frame in itertools.islice(video, *frames, 3)]
    noise = np.random.default_rng(0).normal(0, 4, (7, 720, 1280, 1)).astype(np.int16)
    moving = int(seconds * FPS * moving_share)
    there_and_back = [*source[: moving // 2], *source[: moving // 2][::-1]]  # So that it loops with no cut.
    scenes = (there_and_back[i % len(there_and_back) * (i < moving)].resize((1280, 720)) for i in range(seconds * FPS))
    write_video(path, ((np.asarray(s) + noise[i % 7]).clip(0, 255).astype(np.uint8) for i, s in enumerate(scenes)), FPS)
    with VideoFile(path) as video:
        return [
            to_jpeg(s.picture) for s in Sampler(every_s, lambda frame: frame.render(10**9)).over(video) if not s.last
        ]


def stamped(jpegs: list[bytes]) -> list[bytes]:
    """With a few pixels of their own, or one camera's embeddings would serve the next."""
    stamp = np.random.default_rng().integers(0, 256, (8, 8, 3))

    def with_stamp(picture: Picture) -> Picture:
        picture[:8, :8] = stamp
        return picture

    return [to_jpeg(with_stamp(from_jpeg(jpeg).copy())) for jpeg in jpegs]


async def camera(
    address: str, jpegs: list[bytes], index: int, count: int, every_s: float, **options: Any
) -> list[tuple[float, int]]:
    """Each decision's delay and status. Cameras are out of step, as real ones are."""
    await asyncio.sleep(2 * index / count)
    started, skip = time.monotonic(), len(jpegs) * index // count

    async def frames() -> AsyncIterator[Frame]:
        for tick, jpeg in enumerate([*jpegs[skip:], *jpegs[:skip]]):
            await asyncio.sleep(started + tick * every_s - time.monotonic())
            yield Frame(tick * every_s, jpeg)

    async with AsyncClient(address) as client:
        return [
            (time.monotonic() - started - event.decision.end_s, event.decision.status)
            async for event in client.frame_events(str(index), frames(), live=True, **{"scores_only": True} | options)
            if event.HasField("decision")
        ]


async def measure(address: str, scratch: Path, seconds: int, counts: dict[str, int]) -> None:
    async with AsyncClient(address) as client:
        every_s = (await client.info()).sample_every_s
    for kind, first in counts.items():
        scene, frames, share, step = KINDS[kind]
        jpegs = film(scene, frames, scratch / "camera.mp4", seconds, share, every_s)
        await camera(address, jpegs[:5], 0, 1, every_s)  # Warms the model up.
        for count in itertools.count(first, step):
            runs = await asyncio.gather(*(camera(address, stamped(jpegs), n, count, every_s) for n in range(count)))
            delays, statuses = zip(*itertools.chain(*runs), strict=True)
            p95, dropped = np.percentile(delays, 95), statuses.count(pb.Decision.STATUS_DROPPED)
            reused = statuses.count(pb.Decision.STATUS_REUSED) / len(statuses)
            print(f"{count} {kind}: p95 {p95:.2f} s, worst {max(delays):.2f} s, {reused:.0%} reused, {dropped} dropped")
            if p95 > DELAY_LIMIT_S or dropped:
                break


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    for name, (*_, added) in KINDS.items():
        parser.add_argument(f"--{name}", type=int, default=added, help="how many to start from; 0 skips this kind")
    arguments = vars(parser.parse_args())
    starts = {name: arguments[name] for name in KINDS if arguments[name]}
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), "--profile", "cpu") as server:
        asyncio.run(measure(server.address, Path(folder), arguments["seconds"], starts))
