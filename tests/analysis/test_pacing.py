"""What a stream does not ask its models about."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from keenwatch_client import Results
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine, picture, push, service, watch


async def asked_at(levels, **tuning):
    """The numbers of the windows that the language model was shown."""
    engine, shown = ScriptedEngine(), []
    encode = engine.encode
    engine.encode = lambda *given: shown.append(len(engine.glanced) - 1) or encode(*given)
    results = await watch(service(engine, tuning={"action": None, **tuning}), levels, scores_only=True)
    return shown, results


async def test_a_steady_incident_is_asked_about_less_and_less_and_scored_throughout():
    shown, results = await asked_at([2] * 25)
    assert shown == [0, 1, 3, 7, 15, 23]
    assert [decision.score for decision in results.decisions] == pytest.approx([2] * 25, abs=0.01)
    assert len(results.incidents) == 1


@pytest.mark.parametrize(("steady", "changed"), [(2, 3.2), (2, 0.5), (-0.3, -0.1)])
async def test_a_change_is_asked_about_at_once(steady, changed):
    shown, _ = await asked_at([steady] * 5 + [changed])
    assert shown == [0, 1, 3, 5]


async def test_with_no_pacing_every_doubtful_window_is_asked_about():
    assert (await asked_at([2] * 5, questions={"pacing": None}))[0] == [0, 1, 2, 3, 4]


def stamped(second, top, mover=None):
    image = Image.fromarray(picture(-3)).resize((640, 360), Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(image)
    draw.text((8, top), f"2027-01-02 18:30:{second:02}", "white", font_size=14, stroke_width=1, stroke_fill="black")
    if mover is not None:
        draw.rectangle((mover, top, mover + 8, top + 14), "white")
    return np.asarray(image)


async def reused(frames):
    results = Results([event async for event in push(service(), frames, scores_only=True)])
    return [decision.status == pb.Decision.STATUS_REUSED for decision in results.decisions]


@pytest.mark.parametrize(("top", "is_clock"), [(4, True), (338, True), (170, False)])
async def test_a_clock_along_an_edge_is_no_change(top, is_clock):
    assert await reused(stamped(5 + tick // 2, top) for tick in range(16)) == [False, *[is_clock] * 3]


async def test_something_small_that_moves_beside_a_clock_is_a_change():
    frames = (stamped(tick // 2, 4, 200 + 10 * tick if tick > 8 else None) for tick in range(16))
    assert await reused(frames) == [False, True, False, False]
