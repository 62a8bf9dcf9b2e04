"""The `cpu` profile's defaults with the real models, on real clips. It fails when a change loses one.

The clips come from cameras that are not sealed. Each scores at least 0.4 from the alarm level, so that the precision
that a CPU runs in does not matter.
"""

import itertools

import numpy as np
import pytest

from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.stages.building import local_stages
from keenwatch.video.reader import VideoFile
from keenwatch.video.sampler import Sampler
from keenwatch_client import Results
from scripted import push

EVENTS = [
    ("field/crashes/crashes013.mp4", 2, "crash"),
    ("field/crashes/crashes012.mp4", 4, "crash"),
    ("field/crimes/crimes001.mp4", 14, "robbery"),
    ("field/slips/slips001.mp4", 14, "fall"),  # Too small to be seen without the crop.
    ("footage/fights/fi089.mp4", 0, "fight"),
    ("footage/ucf/Explosion016_x264.mp4", 14, "fire"),
]
CALM = ["calm006", "calm009", "calm013", "calm027", "calm085", "calm092"]


@pytest.fixture(scope="module")
def host(shared):
    settings = load_settings(profile="cpu")
    profile = settings.resolved_profile()
    return Service(settings, profile, local_stages(profile))


def samples(path, start_s, seconds=2):
    with VideoFile(path) as video:
        every = Sampler(0.5, lambda frame: frame.render(10**7)).over(video)
        return [sample.picture for sample in itertools.islice(every, 2 * start_s, 2 * (start_s + seconds) + 1)]


async def kinds_found(host, pictures):
    results = Results([event async for event in push(host, pictures, live=False, scores_only=True)])
    return [incident.kind for incident in results.incidents]


@pytest.mark.parametrize(("clip", "start_s", "kind"), EVENTS)
async def test_an_event_is_found_and_named(host, shared, clip, start_s, kind):
    assert await kinds_found(host, samples(shared / clip, start_s)) == [kind]


@pytest.mark.parametrize("clip", CALM)
async def test_a_calm_camera_raises_nothing(host, shared, clip):
    assert await kinds_found(host, samples(shared / f"field/calm/{clip}.mp4", 0, 4)) == []


async def test_a_fight_is_found_in_one_half_of_a_dual_lens_picture(host, shared):
    halves = zip(samples(shared / "field/calm/calm081.mp4", 0), samples(shared / EVENTS[4][0], 0), strict=True)
    assert await kinds_found(host, [np.hstack([calm, fight[: len(calm)]]) for calm, fight in halves]) == ["fight"]
