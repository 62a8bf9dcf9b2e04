"""The `cpu` profile under conditions made from the footage: a change of light, and a hazard that stays."""

import argparse
import asyncio
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

import numpy as np

from footage import FOOTAGE, LABELS, cached_stages, is_for_choosing
from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.video.pictures import Picture
from keenwatch.video.reader import VideoFile
from keenwatch_client import Frame, Results
from keenwatch_client.frames import to_ipc
from keenwatch_client.v1 import keenwatch_pb2 as pb

LASTING = {"falls/s1_Fall_13.mp4": 4.0, "ucf/Explosion016_x264.mp4": 20.0}


def picture_at(video: str, time_s: float) -> Picture:
    with VideoFile(FOOTAGE / video) as file:
        return [frame for frame in file if frame.time_s <= time_s + 1e-3][-1].render(512 * 512)


def noisy(picture: np.ndarray, seed: int) -> Picture:
    return (picture + np.random.default_rng(seed).normal(0, 3, (*picture.shape[:2], 1))).clip(0, 255).astype(np.uint8)


async def watch(service: Service, pictures: Iterable[Picture]) -> Results:
    """One picture for each decision."""

    async def batches() -> AsyncIterator[bytes]:
        for index, picture in enumerate(pictures):
            yield to_ipc(Frame(2 * index, picture).to_batch(index))

    options = pb.StreamOptions(stream="camera", scores_only=True)
    return Results([event async for event in service.frames(options, batches())])


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path("build/answers.db"))
    settings = load_settings(profile="cpu")
    profile = settings.resolved_profile()
    service = Service(settings, profile, cached_stages(profile, parser.parse_args().cache))

    alarms: dict[str, list[str]] = {"to infrared": [], "light off": [], "light on": []}
    scenes = 0
    for video in (video for video, label in LABELS.items() if label == "normal" and is_for_choosing(video)):
        lit = picture_at(video, 2)
        if (await watch(service, [lit] * 2)).incidents:
            continue
        scenes += 1
        infrared, dim = noisy(lit.mean(2, keepdims=True).repeat(3, 2) * 0.8 + 30, 0), noisy(lit * 0.3, 0)
        for name, (before, after) in zip(alarms, [(lit, infrared), (lit, dim), (dim, lit)], strict=True):
            if any(i.start_s >= 6 for i in (await watch(service, [before] * 4 + [after] * 2)).incidents):
                alarms[name].append(video)
    for name, videos in alarms.items():
        print(f"{name}: {len(videos)} of {scenes} quiet scenes alarm {videos}", flush=True)

    for video, time_s in LASTING.items():
        still = picture_at(video, time_s)
        results = await watch(service, (noisy(still, seed) for seed in range(300)))
        print(f"{video} held for 600 s: incidents {[(i.start_s, i.end_s) for i in results.incidents]}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
