"""How many real-time cameras one `keenwatch serve` holds: add some until one drops a window or p95 delay passes 2 s.

Each camera pushes only the frames that the profile samples, as JPEGs from a 720p, 10 fps H.264 file with sensor noise.
Busy cameras show the first six calm open cameras that have motion, and quiet ones the same with motion a tenth of the
time. Doubtful ones all show a shop with a shoplifter, and alarming ones a fight.
"""

import argparse
import asyncio
import itertools
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from clips import PARTS, Clip, hashed
from footage import ALARMING, BUSY, frames_of
from keenwatch.core.methods.views import motion_between
from keenwatch.video.pictures import Picture, from_jpeg, to_jpeg
from keenwatch.video.reader import VideoFile
from keenwatch.video.sampler import Sampler
from keenwatch.video.writer import write_video
from keenwatch_client import AsyncClient, Frame
from keenwatch_client.v1 import keenwatch_pb2 as pb

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from processes import serving

FPS = 10
EVERY_S = 0.5  # What `cpu` samples.
DELAY_LIMIT_S = 2.0
SCENES = 6
MOTION = 0.01

Scene = tuple[Path, float, float]
"""A video, from when and until when."""


def moving(clips: Iterable[Clip]) -> list[Scene]:
    """One for each of the first cameras, in an order that nobody chose."""

    def has_motion(clip: Clip) -> bool:
        samples = Sampler(0.5, lambda frame: frame.render(2**16)).over(frames_of(clip.path, 0, 10))
        return bool(motion_between([sample.thumbnail for sample in samples]).mean() > MOTION)

    by_camera = {clip.camera: clip for clip in sorted(clips, key=lambda clip: hashed(clip.camera))}
    return [(clip.path, 0, 20) for clip in itertools.islice(filter(has_motion, by_camera.values()), SCENES)]


CALM = [clip for clip in PARTS["open"] if clip.kind == "calm"]
KINDS: dict[str, tuple[Callable[[], list[Scene]], float, int]] = {
    "busy": (lambda: moving(CALM), 1.0, 1),
    "quiet": (lambda: moving(CALM), 0.1, 4),
    "doubtful": (lambda: [(BUSY, 0, 60)], 1.0, 1),
    "alarming": (lambda: [(ALARMING, 19, 28)], 1.0, 1),
}
"""The scenes, the share of the time that they move, and how many cameras are added at a time."""


def film(scene: Scene, path: Path, seconds: int, moving_share: float, every_s: float) -> list[bytes]:
    samples = Sampler(1 / FPS, lambda frame: frame.render(10**9)).over(frames_of(*scene))
    moving = int(seconds * FPS * moving_share)
    source = [Image.fromarray(sample.picture).resize((1280, 720)) for sample in itertools.islice(samples, moving // 2)]
    noise = np.random.default_rng(0).normal(0, 4, (7, 720, 1280, 1)).astype(np.int16)
    there_and_back = [*source, *source[::-1]]  # So that it loops with no cut.
    scenes = (there_and_back[i % len(there_and_back) * (i < moving)] for i in range(seconds * FPS))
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


async def measure(address: str, kind: str, films: list[list[bytes]], first: int) -> None:
    await camera(address, films[0][:5], 0, 1, EVERY_S)  # Warms the models up.
    for count in itertools.count(first, KINDS[kind][2]):
        cameras = [camera(address, stamped(films[n % len(films)]), n, count, EVERY_S) for n in range(count)]
        delays, statuses = zip(*itertools.chain(*await asyncio.gather(*cameras)), strict=True)
        p95, dropped = np.percentile(delays, 95), statuses.count(pb.Decision.STATUS_DROPPED)
        reused = statuses.count(pb.Decision.STATUS_REUSED) / len(statuses)
        print(f"{count} {kind}: p95 {p95:.2f} s, worst {max(delays):.2f} s, {reused:.0%} reused, {dropped} dropped")
        if p95 > DELAY_LIMIT_S or dropped:
            break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--against", type=Path, help="another checkout, whose server is measured too")
    for name, (*_, added) in KINDS.items():
        parser.add_argument(f"--{name}", type=int, default=added, help="how many to start from; 0 skips this kind")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        films = {
            kind: [film(scene, Path(scratch, "camera.mp4"), given.seconds, share, EVERY_S) for scene in scenes()]
            for kind, (scenes, share, _) in KINDS.items()
            if getattr(given, kind)
        }
    for checkout in filter(None, (Path(__file__).parents[1], given.against)):
        print(checkout, flush=True)
        paths = os.pathsep.join(str(checkout.resolve() / part) for part in ("services", "clients/python"))
        with (
            tempfile.TemporaryDirectory() as folder,
            serving(Path(folder), "--profile", "cpu", env=os.environ | {"PYTHONPATH": paths}) as server,
        ):
            for kind, own in films.items():
                asyncio.run(measure(server.address, kind, own, getattr(given, kind)))


if __name__ == "__main__":
    main()
