import asyncio
from contextlib import aclosing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keenwatch.core.errors import InputError
from keenwatch_client import Frame, Results
from keenwatch_client.frames import to_ipc
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine, picture, pictures, push, service, watch

HINT = "These activities may appear"


def spans(results):
    return [(i.start_s, i.end_s, enum_word(i, "verdict")) for i in results.incidents]


def hinted(shift):
    """The tags move the second scoring by `shift`, and the vocabulary always finds a theft."""
    return ScriptedEngine(lambda text: shift * (HINT in text) + 6 * ("stealing" in text))


levels = st.lists(st.integers(-4, 4), min_size=1, max_size=5)


@pytest.mark.parametrize("profile", ["cpu", "gpu", "paper-parsee"])
@settings(max_examples=10)
@given(past=levels, future=levels, other=levels)
def test_later_frames_change_no_earlier_decision(profile, past, future, other):
    def decisions(rest):
        results = asyncio.run(watch(service(profile=profile), past + rest))
        return [decision for decision in results.decisions if decision.end_s <= 2 * len(past)]

    assert decisions(future) == decisions(other)


async def test_a_paper_window_is_nine_frames_each_encoded_once():
    engine, shown = ScriptedEngine(), []
    prefix = engine.prefix
    engine.prefix = lambda images, priority: (
        shown.append([round(i.tokens[0, 0] * 20) + 128 for i in images]) or prefix(images, priority)
    )
    frames = (picture((index - 128) / 20) for index in range(130))  # Red is the frame's number.
    results = Results([e async for e in push(service(engine, "paper-parsee"), frames, fps=24, scores_only=True)])
    assert shown[:2] == [[0, 0, 0, 10, 20, 30, 40, 50, 60], [*range(40, 121, 10)]]
    assert len(engine.encoded) == 14
    assert [d.end_s for d in results.decisions] == pytest.approx([2.5, 5, 130 / 24])


async def test_one_event_is_one_incident_with_one_id():
    events = [event async for event in push(service(), pictures([-3, 3, -0.3, -3, 3, -3, -3, -3, 2]))]
    updates = [event.incident_update for event in events if event.HasField("incident_update")]
    assert spans(Results(events)) == [(2, 10, "described"), (16, 18, "described")]
    first = [enum_word(u, "change") for u in updates if u.incident.id == updates[0].incident.id]
    assert (first[0], sorted(first)) == ("opened", ["closed", "opened", "reviewed"])
    last = Results(events).incidents[-1]
    assert last.tags and last.boxes and last.snapshots and last.description == "Something happens."


async def test_an_incident_is_reviewed_however_many_windows_are_dropped_after_it_opens():
    host, results = service(engine := ScriptedEngine()), Results()

    async def batches():
        for index, image in enumerate(pictures([3] + [-3] * 30)):
            while index > 4 and not results.decisions:
                await asyncio.sleep(0.01)
            if index > 4:
                engine.may_answer.clear()
            yield to_ipc(Frame(index / 2, image).to_batch(index))
        engine.may_answer.set()

    async for event in host.frames(pb.StreamOptions(stream="door", live=True), batches()):
        results.add(event)
    assert sum(decision.status == pb.Decision.STATUS_DROPPED for decision in results.decisions) > 25
    assert spans(results) == [(0, 2, "described")]


async def test_a_strong_incident_gets_no_second_look_and_is_not_called_confirmed():
    engine = hinted(-5)
    assert spans(await watch(service(engine, raw=True), [-3, 3, -3])) == [(2, 4, "described")]
    assert not any(HINT in question.text for question in engine.questions)


@pytest.mark.parametrize(("shift", "verdict"), [(1, "confirmed"), (-1, "dismissed")])
async def test_a_doubtful_incident_is_scored_again_with_its_tags(shift, verdict):
    results = await watch(service(hinted(shift), raw=True), [-3, 0.1, -3])
    assert spans(results) == [(2, 4, verdict)]
    assert results.decisions[1].score == pytest.approx(0.1)
    assert bool(results.incidents[0].description) == (verdict == "confirmed")


async def test_without_a_second_look_nothing_is_dismissed():
    host = service(hinted(-1), tuning={"review": {"second_look": False}})
    assert spans(await watch(host, [-3, 0.1, -3])) == [(2, 4, "described")]


async def test_a_dismissed_incident_that_grows_stands_after_all():
    results = await watch(service(hinted(-1), raw=True), [0.1] * 8 + [1.2] * 5)
    assert spans(results) == [(0, 26, "described")]


async def test_a_near_miss_can_open_an_incident_but_not_too_often():
    near = [-3, -0.1, -0.1, -3, -3, -3]
    assert spans(await watch(service(hinted(1), raw=True), near * 2)) == [(2, 6, "confirmed")]
    assert spans(await watch(service(hinted(0), raw=True), near)) == []
    assert spans(await watch(service(hinted(1), raw=True), [-3, -0.4, -0.4, -3])) == []


async def test_a_stalled_describer_delays_no_decision_and_no_alarm():
    engine, results = ScriptedEngine(), Results()
    engine.may_generate.clear()
    host = service(engine, live={"max_delay_s": 600})
    async with asyncio.timeout(60), aclosing(push(host, pictures([3, -3, -3] * 10), live=True)) as events:
        async for event in events:
            results.add(event)
            if len(results.decisions) == 30 and not engine.may_generate.is_set():
                assert [verdict for *_, verdict in spans(results)] == ["unreviewed"] * 10
                engine.may_generate.set()
    assert results.incidents[0].description


async def test_a_failing_describer_loses_no_incident():
    results = await watch(service(ScriptedEngine(reply=lambda _: 1 / 0)), [3, -3, -3, 3])
    assert [span[:2] for span in spans(results)] == [(0, 2), (6, 8)]


async def test_an_unknown_model_does_not_alarm_on_everything():
    results = await watch(service(ScriptedEngine(lambda _: 9), model="unknown"), [-2, -1.7, -2, 3, -2, -2])
    assert [span[:2] for span in spans(results)] == [(6, 8)]


async def test_a_lasting_hazard_is_never_learnt_as_normal():
    creeping = [-1] * 5 + [*np.linspace(-1, 3, 200)] + [3] * 300
    (incident,) = (await watch(service(), creeping, scores_only=True)).incidents
    assert incident.start_s < 410 and incident.end_s == 2 * len(creeping)


async def test_sensitivity_moves_the_threshold():
    assert (await watch(service(), [-1], sensitivity=1.5)).decisions[0].score == pytest.approx(0.5)
    assert (await watch(service(raw=True), [-1], sensitivity=1)).decisions[0].score == pytest.approx(0)


async def test_a_rule_has_its_own_margin_and_incidents():
    engine = ScriptedEngine(lambda text: 4 * ("climbs the {fence}" in text))
    rules = [pb.Rule(name="fence", text="someone climbs the {fence}")]
    results = await watch(service(engine, raw=True), [-6, -3, -6, -6], rules=rules, context="A depot")
    assert results.decisions_arrow()["fence"].to_pylist() == pytest.approx([-2, 1, -2, -2])
    assert [(i.rule, i.start_s, [*i.tags]) for i in results.incidents] == [("fence", 2, ["someone climbs the {fence}"])]
    assert engine.questions[0].text.startswith("A depot. ")


async def test_an_ignored_region_reaches_no_model():
    engine = ScriptedEngine()
    results = await watch(service(engine), [4], ignore=[pb.Region(x2=0.5, y2=1)])
    assert (engine.encoded[0][:, :32] == 128).all()
    assert results.decisions[0].score == pytest.approx(2)


async def test_a_still_scene_reuses_its_answer_until_it_changes_or_the_answer_expires():
    still = [picture(-3 if index < 54 else 3) for index in range(60)]
    results = Results([e async for e in push(service(), still, scores_only=True)])
    assert [d.end_s for d in results.decisions if d.status == pb.Decision.STATUS_SCORED] == [2, 22, 28, 30]
    assert results.incidents[0].start_s == 26


async def test_a_covered_lens_and_a_frozen_picture_are_health_events():
    covered = np.random.default_rng(0).integers(10, 12, (20, 256, 256, 3), np.uint8)
    frames = [*pictures([-3] * 2), *covered, *pictures([-3] * 2), *[picture(-3)] * 70]
    results = Results([event async for event in push(service(), frames)])
    assert [(h.time_s, enum_word(h, "state")) for h in results.health] == [(7.5, "covered"), (14, "ok"), (48, "frozen")]


def test_the_caption_scorer_refuses_a_live_stream():
    with pytest.raises(InputError, match="recordings only"):
        push(service(), [], scorer=pb.SCORER_CAPTIONS)


@pytest.mark.parametrize(("seed", "alarms"), [(0, 0), (1, 1)], ids=["the same scene", "another scene"])
async def test_a_change_of_light_raises_no_alarm(seed, alarms):
    lit = picture(0.8, seed)
    lit[..., 2] = 200
    frames = [picture(-1)] * 8 + [lit] * 12
    host = service(tuning={"glance": None})  # Only the questions are moved by light.
    assert len(Results([e async for e in push(host, frames, scores_only=True)]).incidents) == alarms


async def test_a_small_model_is_not_told_the_tags_and_says_only_what_it_sees():
    engine = ScriptedEngine(reply=lambda prompt: f"{prompt.lead} a man lying on the floor, who then gets up.")
    (incident,) = (await watch(service(engine), [-3, 3])).incidents
    assert incident.description == "The picture shows a man lying on the floor."
    assert incident.tags and not any(tag in engine.prompts[0].text for tag in incident.tags)


async def test_where_the_model_names_nothing_the_description_is_what_was_measured():
    (incident,) = (await watch(service(ScriptedEngine(reply=lambda prompt: prompt.lead)), [-3, 3, 3])).incidents
    assert incident.description.startswith("The scores were alarming for 4 s. The box is at the ")
