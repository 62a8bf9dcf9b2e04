"""The `cpu` profile under conditions made from the footage: a change of light, and a sight that stays."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

import numpy as np

from clips import PARTS
from footage import FOOTAGE, cached_service, frames_of, parser_for
from keenwatch.analysis.service import Service
from keenwatch.video.pictures import Picture
from keenwatch_client import Frame, Results
from keenwatch_client.frames import to_ipc
from keenwatch_client.v1 import keenwatch_pb2 as pb

HELD = {
    "falls/s1_Fall_13.mp4": 4.0,
    "ucf/Explosion016_x264.mp4": 20.0,
    "ucf/RoadAccidents133_x264.mp4": 12.0,
}
"""A person down, a smoking building and a burning motorcycle, which must all stay incidents."""


def picture_at(path: Path, time_s: float) -> Picture:
    return [*frames_of(path, 0, time_s)][-1].render(512 * 512)


def noisy(picture: np.ndarray, seed: int) -> Picture:
    return (picture + np.random.default_rng(seed).normal(0, 3, (*picture.shape[:2], 1))).clip(0, 255).astype(np.uint8)


async def watch(service: Service, pictures: Iterable[Picture]) -> Results:
    """One picture for each decision."""

    async def batches() -> AsyncIterator[bytes]:
        for index, picture in enumerate(pictures):
            yield to_ipc(Frame(2 * index, picture).to_batch(index))

    options = pb.StreamOptions(stream="camera", scores_only=True)
    return Results([event async for event in service.frames(options, batches())])


async def change_light(service: Service, part: str) -> None:
    alarms: dict[str, list[str]] = {"to infrared": [], "light off": [], "light on": []}
    scenes = 0
    for video in {clip.camera: clip.path for clip in PARTS[part] if clip.kind == "calm"}.values():
        lit = picture_at(video, 2)
        if (await watch(service, [lit] * 2)).incidents:
            continue
        scenes += 1
        infrared, dim = noisy(lit.mean(2, keepdims=True).repeat(3, 2) * 0.8 + 30, 0), noisy(lit * 0.3, 0)
        for name, (before, after) in zip(alarms, [(lit, infrared), (lit, dim), (dim, lit)], strict=True):
            if any(i.start_s >= 6 for i in (await watch(service, [before] * 4 + [after] * 2)).incidents):
                alarms[name].append(video.stem)
    for name, videos in alarms.items():
        print(f"{name}: {len(videos)} of {scenes} quiet scenes alarm {videos}", flush=True)


async def hold(service: Service) -> None:
    for name, time_s in HELD.items():
        still = picture_at(FOOTAGE / name, time_s)
        results = await watch(service, (noisy(still, seed) for seed in range(90)))
        print(f"{name} held for 180 s: incidents {[(i.start_s, i.end_s) for i in results.incidents]}", flush=True)


async def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", choices=["light", "held"])
    arguments = parser.parse_args()
    service = cached_service(arguments)
    if arguments.only != "light":
        await hold(service)
    if arguments.only != "held":
        await change_light(service, arguments.part)


if __name__ == "__main__":
    asyncio.run(main())
