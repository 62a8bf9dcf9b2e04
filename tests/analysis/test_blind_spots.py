"""Ways in which a stream could miss an event, on the shipped settings."""

import asyncio
from fractions import Fraction
from functools import partial

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hosted import assert_tiled
from keenwatch.analysis.sources import pushed_samples
from keenwatch.core.modes import Mode
from keenwatch.core.stream_state import StreamState
from keenwatch_client import Frame, Results
from keenwatch_client.frames import to_ipc
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine, analyze, picture, push, service, watch


def spans(results):
    return [(incident.start_s, incident.end_s) for incident in results.incidents]


def gaps(results):
    return [(d.start_s, d.end_s) for d in results.decisions if enum_word(d, "status") == "gap"]


async def pushed(host, levels_by_time, **options):
    async def batches():
        for index, (time_s, level) in enumerate(levels_by_time.items()):
            yield to_ipc(Frame(time_s, picture(level, index)).to_batch(index))

    return Results([event async for event in host.frames(pb.StreamOptions(stream="door", **options), batches())])


def recording(path, levels_by_time):
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 10, {"preset": "ultrafast"}, width=64, height=64)
        for index, (time_s, level) in enumerate(levels_by_time.items()):
            frame = av.VideoFrame.from_ndarray(picture(level, index), "rgb24")
            frame.time_base, frame.pts = Fraction(1, 10), round(10 * time_s)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


async def test_a_blip_and_a_restless_scene_hide_no_later_event_and_cost_few_questions():
    results = await watch(service(), [-1.1, 0.3] + [-0.4] * 300 + [4, 4] + [-0.4] * 5, live=False, scores_only=True)
    assert [incident.opened_s for incident in results.incidents] == [4, 606]
    assert results.incidents[0].end_s <= 14
    assert sum("q2" in decision.margins for decision in results.decisions) < 40


async def test_an_event_in_a_scene_that_is_always_a_little_alarming_is_announced():
    results = await watch(service(), [0.3] * 100 + [3] * 50, live=False, scores_only=True)
    assert spans(results) == [(0, 200), (200, 300)]


@pytest.mark.parametrize("first", range(9, 13))
async def test_a_short_event_in_a_still_scene_is_scored_and_its_answer_is_not_reused(first):
    frames = [picture(-1)] * first + [picture(6, 1)] * 3 + [picture(-1)] * (40 - first)
    results = Results([event async for event in push(service(), frames, live=False, scores_only=True)])
    ((start_s, end_s),) = spans(results)
    assert start_s >= 4 and end_s <= 8
    assert enum_word(results.decisions[-1], "status") == "reused"


async def test_the_allowance_for_a_switch_of_light_goes_when_the_light_fades():
    async def last_score(switch):
        shares = [0] * 41 + [switch] * 8 + [switch * (1 - step / 200) for step in range(200)] + [0] * 120
        frames = [picture(-1.1 + 2 * share) for share in shares] + [picture(1.1)] * 4
        for index, (frame, share) in enumerate(zip(frames, shares + [0] * 4, strict=True)):
            frame[..., 2], frame[:4, :4, 1] = 200 * share, index // 4 % 2 * 255
        events = push(service(tuning={"glance": None}), frames, live=False, scores_only=True)
        results = Results([event async for event in events])
        assert len(results.incidents) == 1
        return results.decisions[-1].score

    assert await last_score(1) == pytest.approx(await last_score(0), abs=0.3)


@pytest.mark.parametrize("profile", ["cpu", "gpu", "paper-parsee"])
@pytest.mark.parametrize("live", [True, False, None])
async def test_time_without_pushed_frames_is_a_gap_and_costs_nothing(profile, live):
    engine = ScriptedEngine()
    results = await pushed(service(engine, profile), {0: 3, 3540: 3}, live=live, scores_only=True)
    assert_tiled(results.decisions)
    assert gaps(results) == [(2, 3538)] and len(results.decisions) <= 4
    assert all(end_s - start_s <= 4 for start_s, end_s in spans(results)) and spans(results)[-1][0] == 3538
    assert len(engine.encoded) <= 2 and len(engine.glanced) <= 3


@pytest.mark.parametrize("options", [{}, {"profile": "paper-parsee"}, {"scorer": "captions"}])
async def test_a_pause_in_a_motion_only_recording_is_a_gap_and_lengthens_no_incident(tmp_path, options):
    levels = {tenth / 10 + 600 * (tenth >= 40): 3 if 20 <= tenth < 40 else -3 for tenth in range(80)}
    engine = ScriptedEngine()
    results = await analyze(service(engine, **options), recording(tmp_path / "motion.mkv", levels))
    assert_tiled(results.decisions)
    ((start_s, end_s),) = gaps(results)
    assert start_s <= 8 and end_s >= 600 and len(engine.encoded) < 25
    assert all(end_s < 10 for start_s, end_s in spans(results) if start_s < 600)
    assert "scorer" in options or len(results.incidents) == 1
    rows = results.decisions_arrow().to_pylist()
    assert [row["refined_score"] is None for row in rows] == [row["status"] == "gap" for row in rows]


@pytest.mark.parametrize("every_s", [3, 10, 60])
async def test_every_picture_of_a_time_lapse_is_scored(tmp_path, every_s):
    levels = {every_s * index: level for index, level in enumerate([-3, -3, 3, 3, -3, -3, -3])}
    for results in (await pushed(service(), levels), await analyze(service(), recording(tmp_path / "v.mkv", levels))):
        assert_tiled(results.decisions)
        scored = [decision for decision in results.decisions if enum_word(decision, "status") != "gap"]
        assert {decision.sequence for decision in scored} == set(range(7))
        ((start_s, end_s),) = spans(results)
        assert (start_s, end_s) == pytest.approx((2 * every_s, 3 * every_s), abs=3)


CALMER, EVENT = st.floats(-3, 0.5), st.floats(4, 6)
mishaps = st.lists(st.sampled_from(["gap", "long gap", "drop", "restart"]), max_size=3)
stretches = st.tuples(st.lists(st.floats(-3, 6), max_size=6), mishaps, st.lists(CALMER, min_size=6, max_size=12), EVENT)


@settings(max_examples=30)
@given(st.lists(st.tuples(stretches, mishaps), min_size=1, max_size=3))
def test_every_strong_event_after_a_calmer_stretch_is_announced(story):
    asyncio.run(_check_announced(story))


async def _check_announced(story):
    """Anything may come before the calmer stretch, and mishaps may come on either side of it."""
    engine, results, due = ScriptedEngine(), Results(), []
    host, state, sent = service(engine), StreamState(), []
    spec, time_s = host.spec(pb.StreamOptions(stream="door", scores_only=True), Mode.PUSHED_LIVE), 0.0

    async def start():
        batches = asyncio.Queue()

        async def arriving():
            while True:
                yield await batches.get()

        async def read():
            nonlocal state
            async for step in session.sink.steps(partial(session.run, pushed_samples(spec, arriving(), state.place))):
                state = step.state or state
                for event in step.events:
                    results.add(event)

        session = host.session(spec, state)
        for batch in sent:
            batches.put_nowait(batch)
        return batches, asyncio.create_task(read())

    async def send(*levels):
        nonlocal time_s
        for level in levels:
            for _ in range(4 if sent else 5):
                time_s += 0.5 if sent else 0
                sent.append(to_ipc(Frame(time_s, picture(level, len(sent))).to_batch(len(sent))))
                batches.put_nowait(sent[-1])

    async def decided(*levels):
        for level in levels:
            await send(level)
            await caught_up()

    async def caught_up():
        async with asyncio.timeout(60):
            while state.decided_s < time_s and sent:
                await asyncio.sleep(0.001)

    async def suffer(happenings):
        nonlocal time_s, batches, reading
        for mishap in happenings if sent else ():
            if mishap == "restart":
                reading.cancel()
                batches, reading = await start()
            elif mishap == "drop":
                engine.may_answer.clear()
                await send(*[0.3] * 6)
                await asyncio.sleep(0.02)
                engine.may_answer.set()
                await caught_up()
            else:
                time_s += 600 if mishap == "long gap" else 10

    batches, reading = await start()
    for (anything, early, calmer, event), late in story:
        await decided(*anything)
        await suffer(early)
        await decided(*calmer)
        await suffer(late)
        await decided(event)
        due.append(time_s)
    reading.cancel()
    assert_tiled(results.decisions)
    for event_s in due:  # An incident that has only just opened counts, since most events take a moment to build up.
        assert any(event_s - 10 <= incident.opened_s <= event_s for incident in results.incidents)
