"""Where the tiers look."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keenwatch.core.methods.views import busiest_square, panes
from keenwatch_client import Results
from scripted import ScriptedEngine, picture, push, service, watch


class Looking(ScriptedEngine):
    async def glance(self, images, priority):
        self.views = images


def scene(width, height, event=None, level=-3, frames=5):
    """The `event`, given as (x, y, side), flickers in stripes that are three pixels wide."""
    for index in range(frames):
        frame = np.zeros((height, width, 3), np.uint8)
        frame[..., 0], frame[..., 1] = 128 + 20 * level, np.arange(width) // 50 % 2 * 255
        if event:
            x, y, side = event
            stripes = np.arange(side) // 3 % 2 * 255
            frame[y : y + side, x : x + side] = np.stack([[255] * side, [255 * (index % 2)] * side, stripes], 1)
        yield frame


async def analyzed(engine, frames, **settings):
    return Results([event async for event in push(service(engine, **settings), frames, scores_only=True)])


async def test_a_small_event_in_a_large_picture_is_found_in_a_crop_that_keeps_its_detail():
    engine = Looking()
    results = await analyzed(engine, scene(1920, 1080, (1500, 100, 350)))
    assert len(results.incidents) == 1
    whole, crop = engine.views
    assert crop[112, 80:140, 2].std() > 30 > 10 > whole[40, 185:205, 2].std()


def with_a_crowd(frames):
    """More moves in the lower left than anywhere else."""
    for index, frame in enumerate(frames):
        frame[len(frame) // 2 :, :700, 1:] = 255 * (index % 2)
        yield frame


async def test_an_event_that_is_not_what_moves_most_is_found_by_a_second_crop():
    engine = ScriptedEngine()
    assert not (await analyzed(engine, with_a_crowd(scene(1920, 1080, (1500, 100, 350))))).incidents
    engine.sees_parts = True
    assert (await analyzed(engine, with_a_crowd(scene(1920, 1080, (1500, 100, 350))))).incidents


async def test_a_calm_picture_gets_a_second_crop_in_every_other_window_and_only_if_it_is_large():
    for size, views in (((1280, 720), [2, 1, 2, 2, 1, 2]), ((854, 480), [2, 2, 2, 2])):
        engine = ScriptedEngine()
        engine.sees_parts = True
        await analyzed(engine, with_a_crowd(scene(*size, frames=16)))
        assert engine.glanced == views


async def test_an_ignored_region_is_hidden_in_the_crop_too():
    engine, ignore = Looking(), [{"x1": 0, "y1": 0, "x2": 1, "y2": 0.2}]
    await analyzed(engine, scene(1920, 1080, (1500, 100, 350)), ignore=ignore)
    assert (engine.views[1][:20] == 128).all()


@pytest.mark.parametrize("axis", [0, 1])
async def test_an_event_in_one_pane_of_a_wide_or_tall_picture_scores_as_it_does_alone(axis):
    size = (320, 180)[:: 2 * axis - 1]
    halves = zip(scene(*size), scene(*size, level=2), strict=True)
    results = await analyzed(ScriptedEngine(), [np.concatenate(pair, axis) for pair in halves])
    assert results.decisions[0].score == pytest.approx(2, abs=0.05)


async def test_a_fight_needs_motion():
    engine = ScriptedEngine()
    engine.kind = "fight"
    assert (await watch(service(engine), [0.5], scores_only=True)).incidents
    assert not (await analyzed(engine, [picture(0.5)] * 5)).incidents


@given(st.integers(1, 8192), st.integers(1, 8192), st.integers(0, 60), st.integers(0, 60))
def test_panes_cover_the_picture_and_a_crop_is_a_square_inside_it_around_the_motion(width, height, x, y):
    assert sum((pane.x2 - pane.x1) * (pane.y2 - pane.y1) for pane in panes(width, height)) == pytest.approx(1)
    motion = np.zeros((64, 64), np.float32)
    motion[y : y + 4, x : x + 4] = 1
    square = busiest_square(motion, width, height)
    assert 0 <= square.x1 < square.x2 <= 1 and 0 <= square.y1 < square.y2 <= 1
    assert (square.x2 - square.x1) * width == pytest.approx((square.y2 - square.y1) * height)
    assert square.x1 <= (x + 4) / 64 and x / 64 <= square.x2 and square.y1 <= (y + 4) / 64 and y / 64 <= square.y2
