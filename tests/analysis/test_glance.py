import json
import math

import numpy as np
import pytest

from keenwatch.analysis.scoring.calibrate import learn_calibration
from keenwatch.config.calibrations import known_baselines, phrases_key
from keenwatch.config.camera import Camera
from keenwatch.config.loading import load_profile
from keenwatch.core.methods.phrases import kind_margins
from scripted import ScriptedEngine, picture, push, service, video, watch

GLANCE = {"model": "scripted", "gate": -1, "alarming": ["bad"], "ordinary": ["fine"]}


def glancing(engine, bias=0, **options):
    return service(
        engine, tuning={"glance": GLANCE | {"rise": 1}, "action": None}, raw=True, glance_bias=bias, **options
    )


def test_a_kinds_margin_is_the_log_odds_of_any_of_its_phrases():
    one_picture = np.log([[[1, 3, 8, 2], [1, 3, 8, 2]]], dtype=np.float32)
    assert kind_margins(one_picture, [2, 1])[0] == pytest.approx([math.log(4 / 2), math.log(8 / 2)])


async def test_a_plainly_ordinary_window_costs_a_glance_and_no_more():
    engine = ScriptedEngine()
    results = await watch(glancing(engine), [-3, -2.5])
    assert [dict(decision.margins) for decision in results.decisions] == [{"glance": -3}, {"glance": -2.5}]
    assert [decision.score for decision in results.decisions] == [-3, -2.5]
    assert (engine.glanced, engine.encoded, engine.questions) == ([2, 2], [], [])


async def test_a_doubtful_window_goes_through_every_tier_and_each_counts_by_its_weight():
    tuning = {"action": {"weight": 2}, "questions": {"weight": 1}}
    (decision,) = (await watch(service(ScriptedEngine(lambda _: 2), tuning=tuning), [-0.25])).decisions
    assert [decision.margins[name] for name in ("glance", "action", "q2")] == pytest.approx([-0.25, -0.25, 1.75], 1e-3)
    assert decision.score == pytest.approx((-0.25 + 2 * -0.25 + 1.75) / 4, 1e-3)


async def test_the_gpu_profile_has_the_same_tiers_and_its_models_yes_is_enough():
    results = await watch(service(ScriptedEngine(lambda _: 1.2), "gpu"), [-3, -1], scores_only=True)
    assert [{"glance", "action", "q2"} & {*decision.margins} for decision in results.decisions] == [
        {"glance"},
        {"glance", "action", "q2"},
    ]
    assert len(results.incidents) == 1


@pytest.mark.parametrize(("profile", "tuning"), [("cpu", {"glance": None}), ("paper-parsee", {}), ("paper-urf", {})])
def test_with_no_glance_there_is_no_second_model(profile, tuning):
    loaded = load_profile(profile, tuning)
    assert loaded.model_names == loaded.models.names


async def test_a_calibration_of_the_first_releases_glance_still_quiets_its_camera(tmp_path):
    baselines = {"2 | siglip2-base-patch16-224 | 242b1c66922e21e1": {"centre": 7.24, "spread": 2.29}}
    file = {"format": 1, "model": load_profile("cpu").models.scoring, "videos": 1, "baselines": baselines}
    (tmp_path / "gate.json").write_text(json.dumps(file))
    assert (await watch(service(), [1], scores_only=True)).incidents
    assert not (await watch(service(calibration=tmp_path / "gate.json"), [1], scores_only=True)).incidents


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
    host = service(tuning={"glance": GLANCE, "action": None}, glance_bias=50)
    assert not (await watch(host, [-1, -1])).incidents
    calibration = await learn_calibration([video(tmp_path / "v.mp4", [0, 0])], host.profile, Camera(), host.stages)
    assert calibration.baselines[phrases_key(host.profile.glance)].centre == pytest.approx(50, abs=0.2)


@pytest.mark.parametrize("name", ["glance", "action"])
def test_the_shipped_phrases_have_their_baseline(name):
    tier = load_profile("cpu").phrase_tiers[name]
    assert phrases_key(tier) in known_baselines(tier.model)


@pytest.mark.parametrize("name", ["down", "glance", "score", "Café-door"])
async def test_a_rule_may_have_any_word_for_its_name(name):
    results = await watch(service(rules={name: "someone is there"}), [-3, 4], scores_only=True)
    assert {incident.rule for incident in results.incidents} == {"", name}
    assert results.decisions_arrow()[name if name == "Café-door" else f"rule:{name}"][1].as_py() > 0


async def test_a_still_scene_gets_the_routine_questions_once():
    tuning = {"glance": GLANCE | {"ask_every_s": 4}, "window": {"reuse_s": 20}}
    engine = ScriptedEngine()
    host = service(engine, tuning=tuning, raw=True)
    assert sum([event.HasField("decision") async for event in push(host, [picture(-3)] * 60)]) == 15
    assert len(engine.encoded) == 1
