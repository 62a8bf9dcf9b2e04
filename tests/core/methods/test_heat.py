import numpy as np
import pytest

from keenwatch.config.loading import load_profile
from keenwatch.core.methods.heat import box_around, evidence_heat, moving_region
from keenwatch.stages.building import local_stages
from keenwatch.stages.messages import LocateRequest, Shot
from scripted import ScriptedEngine, scripted_loader


@pytest.mark.parametrize(("left", "top"), [(0, 0), (320, 40), (160, 320)])
async def test_a_box_follows_motion_wherever_it_is(left, top):
    frames = np.full((3, 400, 400, 3), 90, np.uint8)
    patches = np.random.default_rng(0).integers(0, 256, (3, 10, 10, 1)).repeat(8, 1).repeat(8, 2)
    frames[:, top : top + 80, left : left + 80] = patches
    localizer = local_stages(load_profile("cpu", {"glance": None}), scripted_loader(ScriptedEngine())).localizer
    (box,) = await localizer.locate([LocateRequest(Shot(1, frames[0], tuple(frames[1:])), ())])
    expected = np.array([left + 8, top + 8, left + 72, top + 72]) / 400
    assert [box.x1, box.y1, box.x2, box.y2] == pytest.approx(expected, abs=0.015)
    assert box.confidence > 0.5


def test_a_ticking_clock_is_not_motion():
    still, ticked = np.zeros((2, 64, 64), np.float32)
    ticked[:2, :4] = 255
    assert moving_region(ticked, [still]) is None


def test_in_a_still_scene_the_box_is_the_tile_that_stands_out():
    margins = np.zeros((4, 4))
    margins[3, 0] = 2
    box = box_around(evidence_heat(margins), 0)
    assert (box.x1, box.y1, box.x2, box.y2) == pytest.approx((0.025, 0.775, 0.225, 0.975))
