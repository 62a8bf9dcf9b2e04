import math

import numpy as np
import pytest

from keenwatch.analysis.scoring.calibrate import learn_calibration
from keenwatch.config.calibrations import known_baselines, phrases_key
from keenwatch.config.camera import Camera
from keenwatch.config.loading import load_profile
from keenwatch.core.errors import InputError
from keenwatch.core.methods.phrases import phrase_margin
from scripted import ScriptedEngine, picture, push, service, video, watch

GLANCE = {"model": "scripted", "gate": -1, "wordings": ["{phrase}"], "alarming": ["bad"], "ordinary": ["fine"]}


def glancing(engine, bias=0, **options):
    return service(engine, tuning={"glance": GLANCE}, raw=True, glance_bias=bias, **options)


def test_the_margin_is_the_log_odds_of_any_alarming_phrase():
    one_picture = np.log([[[1, 3, 2], [1, 3, 2]]], dtype=np.float32)
    assert phrase_margin(one_picture, alarming=2) == pytest.approx(math.log(4 / 2))


async def test_a_plainly_ordinary_window_costs_a_glance_and_no_more():
    engine = ScriptedEngine()
    results = await watch(glancing(engine), [-3, -2.5])
    assert [dict(decision.margins) for decision in results.decisions] == [{"glance": -3}, {"glance": -2.5}]
    assert [decision.score for decision in results.decisions] == [-3, -2.5]
    assert (engine.glanced, engine.encoded, engine.questions) == ([2, 2], [], [])


async def test_a_doubtful_window_is_asked_about_and_both_count_alike():
    results = await watch(glancing(ScriptedEngine(lambda _: 2)), [-0.5], scores_only=True)
    assert results.decisions[0].score == pytest.approx((-0.5 + 1.5) / 2)
    assert len(results.incidents) == 1


async def test_the_questions_go_on_for_as_long_as_an_incident_is_open():
    results = await watch(glancing(ScriptedEngine()), [3, -3, -3, -3, -3])
    assert ["q2" in decision.margins for decision in results.decisions] == [True, True, True, False, False]
    assert results.incidents[0].description


async def test_a_sharp_rise_under_the_gate_is_asked_about():
    results = await watch(glancing(ScriptedEngine()), [-5, -5, -3, -3])
    assert ["q2" in decision.margins for decision in results.decisions] == [False, False, True, False]


async def test_a_hazard_that_the_glance_cannot_see_is_found_at_the_next_routine_question():
    results = await watch(glancing(ScriptedEngine(lambda _: 9)), [-3] * 32, scores_only=True)
    (incident,) = results.incidents
    assert 2 < incident.opened_s <= 62


async def test_a_rule_is_asked_and_reviewed_whatever_the_glance_says():
    host = glancing(ScriptedEngine(), bias=-9, rules={"fence": "someone climbs the fence"})
    results = await watch(host, [-0.2, 0.2])
    assert [set(decision.margins) for decision in results.decisions] == [{"glance", "fence"}] * 2
    assert [(incident.rule, bool(incident.description)) for incident in results.incidents] == [("fence", True)]


async def test_sensitivity_moves_the_gate():
    results = await watch(glancing(ScriptedEngine(), sensitivity=1.5), [-2], scores_only=True)
    assert "q2" in results.decisions[0].margins


async def test_new_phrases_alarm_on_nothing_at_first_and_can_be_calibrated(tmp_path):
    host = service(tuning={"glance": GLANCE}, glance_bias=50)
    assert not (await watch(host, [-1, -1])).incidents
    calibration = await learn_calibration([video(tmp_path / "v.mp4", [0, 0])], host.profile, Camera(), host.stages)
    assert calibration.baselines[phrases_key(host.profile.glance)].centre == pytest.approx(50, abs=0.2)


def test_the_shipped_phrases_have_their_baseline():
    glance = load_profile("cpu").glance
    assert phrases_key(glance) in known_baselines(glance.model)


def test_a_rule_cannot_take_its_column():
    with pytest.raises(InputError, match="already a column"):
        Camera().overlaid({"rules": {"glance": "someone looks"}})


async def test_a_still_scene_gets_the_routine_questions_once():
    tuning = {"glance": GLANCE | {"ask_every_s": 4}, "window": {"reuse_s": 20}}
    engine = ScriptedEngine()
    host = service(engine, tuning=tuning, raw=True)
    assert sum([event.HasField("decision") async for event in push(host, [picture(-3)] * 60)]) == 15
    assert len(engine.encoded) == 1
