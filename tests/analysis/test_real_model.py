"""The `cpu` profile's defaults with the real model."""

from dataclasses import replace

import numpy as np

from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.stages.building import loader, local_stages
from keenwatch.video.drawn import house_fire
from keenwatch_client import Results
from scripted import push

QUIET, *_, BURNING = house_fire(1)


async def test_switching_to_infrared_or_dimming_raises_nothing_and_a_fire_then_does(smolvlm):
    settings = load_settings(profile="cpu")
    profile = settings.resolved_profile()
    infrared = QUIET.mean(2, keepdims=True).repeat(3, 2).astype(np.uint8)
    frames = [QUIET, QUIET, infrared, QUIET // 3, BURNING]
    host = Service(settings, profile, local_stages(profile, replace(loader(profile.models), engine=lambda _: smolvlm)))
    results = Results([event async for event in push(host, frames, fps=0.5, scores_only=True)])
    assert [incident.start_s for incident in results.incidents] == [6]
