"""Rules in words, and their hours and dwell, with scripted models."""

import asyncio
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playing import PATIENT, each_window, play

from keenwatch.analysis.rules import judge
from keenwatch.core.methods.contrast import denied
from keenwatch.core.modes import Mode
from scripted import ScriptedEngine, ScriptedMatcher, picture, service

LONDON = ZoneInfo("Europe/London")


def levels(*values, start_s=0):
    return each_window([picture(level, seed) for seed, level in enumerate(values)], start_s)


def quiet(engine=None, **options):
    """Only the rules can alarm."""
    return service(engine, glance_bias=-9, **options)


async def test_sixteen_rules_need_no_more_passes_of_any_model():
    engines = ScriptedEngine(), ScriptedEngine()
    rules = {f"rule_{number}": f"thing {number} happens" for number in range(16)}
    await play(quiet(engines[0]), levels(-3, 2, 2))
    played = await play(quiet(engines[1], rules=rules), levels(-3, 2, 2))
    assert len(played.incidents) == 16
    assert len({(tuple(engine.glanced), len(engine.encoded), len(engine.questions)) for engine in engines}) == 1


async def test_the_language_model_settles_only_what_the_glance_doubts():
    engine = ScriptedEngine(lambda text: -9 * ("gate" in text))
    tuning = {"rules": {"doubt": 1}, "glance": {"rise": 99}, "calibration": {"raw_for": "all"}}
    played = await play(quiet(engine, rules={"it": "the gate is open"}, tuning=tuning), levels(-3, 0.5, 2))
    assert [window.margins["it"] for window in played.windows] == pytest.approx([-3, -8.5, 2], abs=0.05)
    assert sum("gate" in question.text for question in engine.questions) == 1


async def test_with_no_glance_the_language_model_weighs_the_look_alike():
    engine = ScriptedEngine(lambda text: 3 * ("a dog" in text))
    rules = {"fox": {"text": "a fox", "unless": "a dog"}, "dog": {"text": "a dog", "unless": "a fox"}}
    played = await play(service(engine, raw=True, rules=rules), levels(1))
    assert (played.alarms("fox"), played.alarms("dog")) == ([False], [True])


@pytest.mark.parametrize("raw", [False, True])
async def test_words_are_judged_inside_their_zone(raw):
    image = picture(-3)
    image[:, 32:, 0] = 128 + 20 * 2
    zones = {"left": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "right": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}
    rules = {zone: {"text": "it is red", "zone": zone} for zone in zones}
    played = await play(quiet(raw=raw, rules=rules, zones=zones), each_window([image]))
    assert [incident.rule for incident in played.incidents] == ["right"]


@pytest.mark.parametrize("raw", [False, True])
async def test_a_dwell_bridges_a_brief_miss_and_starts_again_after_a_long_one(raw):
    host = quiet(raw=raw, rules={"it": {"text": "the gate is open", "for_s": 8}})
    played = await play(host, levels(2, 2, 2, -3, -3, -3, 2, 2, -3, 2, 2, 2))
    assert played.opened("it") == [22]


async def test_a_camera_learns_what_it_always_half_resembles_but_not_what_is_plainly_there():
    host = quiet(rules={"it": "the gate is open"})
    first = await play(host, levels(*[0.2] * 30))
    assert first.alarms("it")[0] and not first.alarms("it")[-1]
    assert (await play(host, levels(0.2, 1.2), first.state.after_a_break())).alarms("it") == [False, True]
    assert all((await play(host, levels(*[1.2] * 30))).alarms("it"))


@pytest.mark.parametrize(
    ("start", "alarms"),
    [
        ("2027-01-04 17:59:55", [False, False, True, True]),  # A Monday.
        ("2027-01-08 23:59:55", [True] * 4),  # Friday's night runs into Saturday.
        ("2027-01-09 06:59:55", [True, True, False, False]),
        ("2027-01-09 17:59:55", [False] * 4),
        ("2027-03-29 17:59:55", [False, False, True, True]),  # The first Monday of summer time.
    ],
)
async def test_a_rule_keeps_its_hours_on_the_clock_of_the_place(start, alarms):
    start_s = datetime.fromisoformat(start).replace(tzinfo=LONDON).timestamp()
    rules = {"it": {"text": "someone is there", "during": "Mon-Fri 18:00-07:00"}}
    host = quiet(rules=rules, timezone="Europe/London", **PATIENT)
    played = await play(host, levels(2, 2, 2, 2, start_s=start_s), mode=Mode.PUSHED_LIVE)
    assert played.alarms("it") == ["it" in window.margins for window in played.windows] == alarms


async def test_a_live_stream_with_no_dates_goes_by_arrival_and_a_recording_has_no_hours():
    tomorrow = datetime.fromtimestamp(time.time() + 86_400, LONDON)
    six_s = tomorrow.replace(hour=18, minute=0, second=0, microsecond=0).timestamp()
    host = quiet(
        rules={"it": {"text": "someone is there", "during": "18:00-07:00"}}, timezone="Europe/London", **PATIENT
    )
    for mode, alarms in (
        (Mode.PUSHED_LIVE, [False, True]),
        (Mode.PUSHED_RECORDING, [True] * 2),
        (Mode.FILE, [True] * 2),
    ):
        assert (await play(host, levels(2, 2), mode=mode, arrived_s=six_s - 3)).alarms("it") == alarms


async def test_a_camera_is_scored_while_its_rules_models_load(monkeypatch):
    monkeypatch.setattr(judge, "_CAMERAS_PATIENCE_S", 0)
    loaded = asyncio.Event()
    monkeypatch.setattr(ScriptedMatcher, "embed", lambda *_: loaded.wait())
    played = await play(service(rules={"it": "the gate is open"}, **PATIENT), levels(3), mode=Mode.CAMERA)
    assert ([incident.rule for incident in played.incidents], "it" in played.windows[0].margins) == ([""], False)


def test_a_denial_is_split_into_its_subject_and_its_opposite():
    negations = service().profile.rules.negations
    assert denied("a person with no hard hat", negations) == ("a person", "a person with hard hat")
    assert denied("a worker not wearing a vest", negations) == ("a worker", "a worker wearing a vest")
    assert denied("a knot in a notebook", negations) is None
