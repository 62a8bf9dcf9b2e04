"""Rules on real clips, with the real glance and detector. The language model, which rules do not need, is scripted."""

import itertools
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playing import PATIENT, play

from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.core.methods.zones import stands_in
from keenwatch.core.modes import Mode
from keenwatch.models.engine import Detected
from keenwatch.stages.building import loader, local_stages
from keenwatch.video.reader import VideoFile
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine

SETTINGS = {"profile": "cpu", "tuning": {"action": None}, **PATIENT}


@pytest.fixture(scope="module")
def stages(shared):
    profile = load_settings(**SETTINGS).resolved_profile()
    return local_stages(profile, replace(loader(profile.models), engine=lambda _: ScriptedEngine()))


@pytest.fixture
def watch(shared, stages):
    async def watch(clip, start_s, end_s, *, date_s=0, mode=Mode.FILE, stages=stages, **options):
        settings = load_settings(**SETTINGS, **options)
        with VideoFile(shared / "field" / f"{clip}.mp4") as video:
            frames = itertools.islice(video, 10 * start_s, 10 * end_s + 2)
            dated = (replace(frame, time_s=date_s + frame.time_s - start_s) for frame in frames)
            return await play(Service(settings, settings.resolved_profile(), stages), dated, mode=mode)

    return watch


def fired(played):
    return {incident.rule for incident in played.incidents} - {""}


async def test_walkers_are_on_the_path_and_not_on_the_lawn_and_are_counted(watch):
    zones = {"path": [[0.2, 0.3], [1, 0.3], [1, 0.8], [0.2, 0.5]], "lawn": [[0, 0.6], [0.6, 1], [0, 1]]}
    rules = {zone: {"object": "person", "zone": zone} for zone in zones}
    rules |= {"three": {"object": "person", "at_least": 3}, "ten": {"object": "person", "at_least": 10}}
    played = await watch("calm/calm002", 38, 42, zones=zones, rules=rules)
    assert fired(played) == {"path", "three"}
    assert all(stands_in(zones["path"], box) for box in played.windows[0].boxes["path"])


async def test_a_parked_car_stays_and_is_one_event(watch):
    zones = {"yard": [[0.5, 0.5], [1, 0.5], [1, 1], [0.5, 1]]}
    rules = {"parked": {"object": "car", "zone": "yard", "for_s": 4}}
    assert (await watch("crashes/crashes009", 0, 8, zones=zones, rules=rules)).opened("parked") == [pytest.approx(6)]


async def test_passing_cars_do_not_stay(watch):
    zones = {"near": [[0, 0.45], [1, 0.45], [1, 1], [0, 1]]}
    rules = {name: {"object": "vehicle", "zone": "near", "for_s": s} for name, s in (("passing", 0), ("blocked", 8))}
    assert fired(await watch("calm/calm016", 0, 10, zones=zones, rules=rules)) == {"passing"}


async def test_a_walker_counts_only_once_the_hours_begin(watch):
    date_s = datetime(2027, 1, 4, 21, 59, 57, tzinfo=ZoneInfo("Asia/Tokyo")).timestamp()
    options = {"timezone": "Asia/Tokyo", "rules": {"night": {"object": "person", "during": "22:00-06:00"}}}
    played = await watch("calm/calm078", 13, 17, date_s=date_s, mode=Mode.PUSHED_LIVE, **options)
    assert played.opened("night") == [pytest.approx(date_s + 4, abs=0.01)]


async def test_words_their_look_alike_and_their_zone(watch):
    zones = {"road": [[0.4, 0.2], [1, 0.2], [1, 1], [0.4, 1]], "garden": [[0, 0.1], [0.25, 0.1], [0.25, 0.6], [0, 0.6]]}
    rules = {zone: {"text": "a car is visible", "zone": zone} for zone in zones}
    rules |= {"anywhere": "a car is visible", "animal": "an animal is visible"}
    rules |= {"black": {"object": "car", "text": "a black car", "unless": "a red car"}}
    rules |= {"red": {"object": "car", "text": "a red car", "unless": "a black car", "zone": "near"}}
    zones["near"] = [[0.4, 0.6], [1, 0.6], [1, 1], [0.4, 1]]
    assert fired(await watch("calm/calm015", 17, 21, zones=zones, rules=rules)) == {"road", "anywhere", "black"}


async def test_the_glance_overrules_a_detector_that_is_sure_an_animal_is_a_person(watch, stages, monkeypatch):
    async def mistaken(picture, priority):
        chances = np.array([[0.98 * (name == "person") for name in detector.classes]])
        return Detected(np.array([[0.16, 0.29, 0.29, 0.56]]), chances, True)

    detector = await stages.localizer._detector.get()
    monkeypatch.setattr(detector, "detect", mistaken)
    assert not fired(await watch("calm/calm075", 5, 7, rules={"it": {"object": "person"}}))


async def test_a_denial_alarms_only_where_the_thing_is_absent(shared, stages):
    settings = load_settings(**SETTINGS)
    host = Service(settings, settings.resolved_profile(), stages)
    rules = [
        pb.Rule(name="bare", object="person", text="a person with no hard hat", unless="a person in a hard hat"),
        pb.Rule(name="standing", object="person", text="a person not sitting on a chair"),
        pb.Rule(name="anyone", object="person"),
    ]
    spec = host.spec(pb.StreamOptions(stream="door", rules=rules), Mode.FILE)
    with VideoFile(shared / "field/slips/slips002.mp4") as video:
        seated = spec.render(next(itertools.islice(video, 105, None)))
    assert (await host.try_rule(spec, "standing", seated))[0] < 0 < (await host.try_rule(spec, "bare", seated))[0]
    with VideoFile(shared / "field/slips/slips001.mp4") as video:
        site = spec.render(next(itertools.islice(video, 165, None)))
    _, bare = await host.try_rule(spec, "bare", site[150:280, 270:400])  # One worker, in a blue hard hat.
    assert not bare and (await host.try_rule(spec, "anyone", site[150:280, 270:400]))[0] > 0
