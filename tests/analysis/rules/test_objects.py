"""Object rules, with a scripted detector."""

import asyncio
from dataclasses import astuple, replace

import pytest
from playing import PATIENT, each_window, play

from keenwatch.analysis.incidents.explanation import Explainer
from keenwatch.analysis.rules import finding
from keenwatch.core.errors import InputError
from keenwatch.core.marks import Mark
from keenwatch.core.modes import Mode
from keenwatch.core.stream_state import StreamState
from keenwatch.stages.messages import Shot
from keenwatch.store.arrays import from_bytes, to_bytes
from keenwatch.store.checkpoints import _Checkpoint
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine
from scripted_objects import ScriptedDetector, detecting, with_objects

LOWER_LEFT = {"drive": [[0, 0.5], [0.5, 0.5], [0.5, 1], [0, 1]]}
EMPTY, CAR, PERSON = with_objects(), ("car", 4, 40, 20, 52), ("person", 8, 24, 14, 40)


async def run(rule, images, state=None, **options):
    return await play(detecting(rules={"it": rule}, zones=LOWER_LEFT), each_window(images), state, **options)


async def test_an_object_is_where_its_feet_are():
    places = [(8, 10, 14, 30), (8, 16, 14, 34), (40, 40, 46, 60), (8, 44, 14, 64)]
    played = await run({"object": "person", "zone": "drive"}, [with_objects(("person", *place)) for place in places])
    assert played.alarms("it") == [False, True, False, True]


async def test_a_zone_hides_nothing_from_the_other_scorers():
    played = await run({"object": "person", "zone": "drive"}, [with_objects(level=3)])
    assert played.opened("") == [2]


async def test_a_count_needs_that_many_at_once():
    people = [("person", x, 20, x + 4, 30) for x in (4, 14, 24, 34, 44)]
    played = await run({"object": "person", "at_least": 4}, [with_objects(*people[:n], CAR) for n in (3, 4, 5, 1)])
    assert played.alarms("it") == [False, True, True, False]
    assert len(played.windows[2].boxes["it"]) == 5


async def test_a_crowd_may_last_while_its_members_change():
    def crowd(y):
        return with_objects(("car", 4, y, 12, y + 6), ("car", 30, y, 38, y + 6))

    played = await run({"object": "car", "at_least": 2, "for_s": 6}, [*map(crowd, (4, 20, 36, 52, 4))])
    assert played.opened("it") == [8]


async def test_passing_cars_never_add_up_to_one_that_stays():
    passing = [with_objects(("car", x, 40, x + 8, 48)) for x in (2, 12, 22) * 3]
    played = await run({"object": "vehicle", "for_s": 6}, [*passing, *[with_objects(("car", 40, 8, 56, 20))] * 5])
    assert played.opened("it") == [26]


async def test_a_person_who_walks_about_still_stays():
    played = await run(
        {"object": "person", "for_s": 6}, [with_objects(("person", x, 8, x + 4, 20)) for x in (2, 14, 26, 38)]
    )
    assert played.opened("it") == [8]


async def test_a_parked_car_is_one_event_and_the_next_car_is_another():
    parked, faint = with_objects(CAR), with_objects(("faint car", *CAR[1:]))
    second = with_objects(CAR, ("car", 40, 40, 56, 52))
    played = await run({"object": "car"}, [*[parked] * 8, *[EMPTY] * 3, parked, *[faint] * 8, second, second])
    assert played.opened("it") == [2, 42]


async def test_a_rules_sensitivity_is_its_own():
    host = detecting(rules={"usual": {"object": "car"}, "keen": {"object": "car", "sensitivity": 2}})
    played = await play(host, each_window([with_objects(("faint car", *CAR[1:]))]))
    assert [incident.rule for incident in played.incidents] == ["keen"]


async def test_the_detector_loads_only_for_a_rule_and_looks_only_at_a_change_in_its_zone():
    host = detecting(detector := ScriptedDetector(), zones=LOWER_LEFT)
    await play(host, each_window([EMPTY]), rules=[pb.Rule(name="words", text="a gate is open")])
    assert detector.loads == 0
    elsewhere = [with_objects(("car", x, 4, x + 8, 12)) for x in (30, 40, 50)]
    rules = [pb.Rule(name=name, object=name, zone="drive") for name in ("car", "person")]
    played = await play(host, each_window([EMPTY, *elsewhere, with_objects(CAR), with_objects(CAR)]), rules=rules)
    assert (detector.loads, detector.passes, played.opened("car")) == (1, 2, [10])


async def test_an_incident_has_the_detectors_boxes_and_costs_no_questions():
    host = detecting(
        engine=(engine := ScriptedEngine()), rules={"it": {"object": "person", "zone": "drive"}}, zones=LOWER_LEFT
    )
    images = [with_objects(PERSON, ("person", 40, 4, 46, 20), seed=seed) for seed in range(3)]
    (incident,) = (await play(host, each_window(images), reviews=True)).incidents
    (finding,) = incident.findings
    assert [astuple(box)[1:] for box in finding.boxes] == [(8 / 64, 24 / 64, 14 / 64, 40 / 64, 0.99)]
    assert (finding.boxes[0].time_s, finding.tags) == (finding.snapshots[0].time_s, ("person in drive",))
    assert not engine.questions


async def test_a_camera_is_scored_while_its_detector_does_not_answer(monkeypatch):
    monkeypatch.setattr(finding, "_CAMERAS_PATIENCE_S", 0)
    monkeypatch.setattr(ScriptedDetector, "detect", lambda *_: asyncio.Event().wait())
    host = detecting(rules={"it": {"object": "car"}}, **PATIENT)
    played = await play(host, each_window([with_objects(CAR), with_objects(CAR, level=3)]), mode=Mode.CAMERA)
    assert (played.opened(""), played.opened("it")) == ([4], [])


async def test_a_late_review_finds_the_boxes_again():
    host = detecting(rules={"it": {"object": "car", "for_s": 60}})
    explainer = Explainer(host.spec(pb.StreamOptions(stream="door"), Mode.FILE), host.stages)
    (shot,) = await explainer.with_objects([Shot(7, with_objects(CAR, PERSON))], "it")
    assert [(box.time_s, box.x1) for box in shot.boxes] == [(7, 4 / 64)]


async def test_words_are_judged_on_each_objects_own_crop():
    image = with_objects(("person", 4, 8, 10, 24), ("person", 52, 8, 58, 24))
    image[:, 32:, 0] = 128 + 20 * 2
    played = await run({"object": "person", "text": "a person in red"}, [image])
    assert [box.x1 for box in played.windows[0].boxes["it"]] == [52 / 64]


async def test_a_stay_survives_a_handover_but_not_a_long_gap():
    host = detecting(rules={"it": {"object": "car", "for_s": 10}})
    before = await play(host, each_window([with_objects(CAR)] * 4))
    stored = _Checkpoint.model_validate_json(_Checkpoint.model_validate(vars(before.state)).model_dump_json())
    state = StreamState(decided_s=8, rules=stored.rules)
    assert (await play(host, each_window([with_objects(CAR)] * 7, 8), state)).opened("it") == [12]
    assert (await play(host, each_window([with_objects(CAR)] * 7, 100), state)).opened("it") == [112]


async def test_a_false_alarms_mark_quiets_that_object_and_no_other():
    (incident,) = (await run({"object": "person"}, [with_objects(PERSON)])).incidents
    mark = Mark("id", False, from_bytes(to_bytes([moment for _, moment in incident.moments])), "it")
    images = [with_objects(PERSON), with_objects(PERSON, ("person", 40, 24, 46, 40))]
    assert (await run({"object": "person"}, images, replace(StreamState(), marks=(mark,)))).alarms("it") == [
        False,
        True,
    ]


async def test_an_unknown_object_is_refused_with_those_that_are_known():
    with pytest.raises(InputError, match=r"knows no forklift.*person, vehicle, animal, bicycle"):
        detecting().spec(pb.StreamOptions(stream="a", rules=[pb.Rule(name="a", object="forklift")]), Mode.FILE)
    with pytest.raises(InputError, match="knows no forklift"):
        detecting(cameras={"gate": {"rules": {"a": {"object": "forklift"}}}})
    with pytest.raises(InputError, match="knows no dog, only: person, car"):
        await run({"object": "dog"}, [EMPTY])


@pytest.mark.parametrize("tuning", [{}, {"glance": None}])
async def test_a_rule_can_be_tried_on_one_picture_whatever_its_hours_and_dwell(tuning):
    timed = {"during": "Mon 00:00-00:01", "for_s": 60}
    host = detecting(tuning=tuning, rules={"car": {"object": "car", **timed}, "words": {"text": "it is red", **timed}})
    spec = host.spec(pb.StreamOptions(stream="door"), Mode.CAMERA)
    score, boxes = await host.try_rule(spec, "car", with_objects(CAR, PERSON))
    assert score > 0 and [box.x1 for box in boxes] == [4 / 64]
    assert (await host.try_rule(spec, "car", EMPTY))[0] < 0
    assert (
        (await host.try_rule(spec, "words", EMPTY))[0]
        < 0
        < (await host.try_rule(spec, "words", with_objects(level=3)))[0]
    )
