"""What a camera learns: by itself, how its scenes ordinarily look, and from a person's marks."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from keenwatch.analysis.events import IncidentChange
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.core.marks import Mark
from keenwatch.core.methods.marking import Moment, marked_score
from keenwatch.core.modes import Mode
from keenwatch.core.stream_state import StreamState
from keenwatch.core.threads import each_in_thread
from keenwatch.video.reader import Frame
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import ScriptedEngine, picture, service

DAY, NIGHT = 1, 2


@dataclass
class Run:
    windows: list
    incidents: list
    state: StreamState

    def mark(self, *, is_real=False, rule=""):
        return Mark("id", is_real, (max(self.windows, key=lambda window: window.scores[rule]).moment,), rule)


async def play(levels, state=None, *, scene=DAY, kind="crash", marks=(), **settings):
    """One scene, with a level for each window. A light in its corner blinks, so that no answer is reused."""
    engine = ScriptedEngine()
    engine.kind = kind
    host, frames, events = service(engine, **settings), [], []
    for index, level in enumerate([levels[0], *levels]):
        image = picture(level, scene)
        image[30:32, 30:32, 2] = 255 * (index % 2)
        frames.append(Frame(index, 2 * index, 0, lambda _, image=image: image))
    spec = host.spec(pb.StreamOptions(stream="door", scores_only=True), Mode.FILE)
    session = host.session(spec, replace(state or StreamState(), marks=marks))
    samples = each_in_thread(sample for sample in spec.sampler().over(frames) if not sample.last)
    async for _ in session.sink.events(lambda: session.run(samples, on_event=events.append)):
        pass
    return Run(
        [event for event in events if isinstance(event, Scored)],
        [event.incident.episode for event in events if isinstance(event, IncidentChange) and event.change == "opened"],
        session.snapshot().after_a_break(),
    )


async def test_a_scene_that_resembles_an_event_from_its_first_frame_stops_alarming_and_a_real_event_still_does():
    run = await play([1.5] * 40 + [3.5] * 2)
    first, second = run.incidents
    assert (first.start_s, second.start_s) == (0, 80) and first.end_s <= 40
    assert sum("q2" in window.margins for window in run.windows[25:40]) <= 1  # The routine ones, as in any calm scene.


@pytest.mark.parametrize("kind", ["fire", "fall"])
async def test_a_fire_or_a_person_down_is_never_learnt_even_from_the_start(kind):
    run = await play([0.5] * 120, kind=kind)
    assert [(incident.start_s, incident.end_s) for incident in run.incidents] == [(0, 240)]
    assert {window.kind for window in run.windows} == {kind}


async def test_a_plain_list_of_phrases_is_never_learnt_since_it_may_name_a_fire():
    tuning = {"glance": {"alarming": ["smoke"]}, "action": None}
    run = await play([-2] + [3] * 60, tuning=tuning)
    assert [incident.end_s for incident in run.incidents] == [122]


async def test_the_memory_outlives_its_session_and_holds_for_its_own_scenes_and_kinds_only():
    by_day = (await play([1.5] * 25)).state
    assert not (await play([1.5], by_day)).incidents
    assert (await play([1.5], by_day, kind="robbery")).incidents
    assert (await play([1.5], by_day, sensitivity=1.5)).incidents
    by_night = await play([1.5] * 25, by_day, scene=NIGHT)
    assert by_night.incidents and not (await play([1.5], by_night.state)).incidents


async def test_a_long_event_on_a_known_camera_is_not_learnt():
    run = await play([-2] * 60 + [1] * 30 + [-2] * 5 + [1])
    assert [(incident.start_s, incident.end_s) for incident in run.incidents] == [(120, 180), (190, 192)]


async def test_the_memory_is_bounded_and_passing_sights_do_not_push_out_a_known_scene():
    tuning = {"glance": {"memory": {"scenes": 3, "span_s": 60}}}
    state = (await play([1.5] * 25, tuning=tuning)).state
    for scene in range(10, 15):
        state = (await play([-2], state, scene=scene, tuning=tuning)).state
    assert len(state.memory["embeddings"]) == 3
    assert not (await play([1.5], state, tuning=tuning)).incidents


async def test_a_memory_or_a_mark_made_with_another_model_is_ignored():
    run = await play([1.5] * 25)
    state = replace(run.state, memory={**run.state.memory, "basis": np.array("other"), "embeddings": np.ones((1, 3))})
    mark = Mark("id", False, ({**run.windows[0].moment, "basis": np.array("other"), "embedding": np.ones(3)},))
    assert (await play([1.5], state, marks=(mark,))).incidents


@pytest.mark.parametrize("settings", [{}, {"tuning": {"glance": None}}])
async def test_a_false_alarm_quiets_only_what_is_like_it_and_no_more_alarming(settings):
    marks = ((await play([1], **settings)).mark(),)
    again = await play([1, -3], marks=marks, **settings)
    assert not again.incidents and [window.is_marked for window in again.windows] == [True, False]
    for other in (await play([3], marks=marks, **settings), await play([1], scene=NIGHT, marks=marks, **settings)):
        assert other.incidents and not other.windows[0].is_marked


async def test_a_false_alarm_of_one_kind_does_not_quiet_another():
    assert (await play([1], kind="fire", marks=((await play([1])).mark(),))).incidents


async def test_but_it_does_where_only_a_raised_sensitivity_makes_an_alarm_of_either():
    marks = ((await play([-0.3], sensitivity=1)).mark(),)
    assert not (await play([-0.5], kind="fire", marks=marks, sensitivity=1)).incidents
    assert (await play([-0.1], kind="fire", marks=marks, sensitivity=1)).incidents


@pytest.mark.parametrize(("cosine", "score"), [(0.98, -0.5), (0.9, 1.4)])
def test_a_false_alarm_allows_less_for_noise_once_something_new_is_in_the_scene(cosine, score):
    then = Moment("model", np.array([1, 0]), ["crash"], {"": 1})
    now = Moment("model", np.array([cosine, np.sqrt(1 - cosine**2)]), ["crash"], {"": 1.4})
    assert marked_score(1.4, 1.4, -0.5, now, [Mark("id", False, (then.stored,))], "") == score


async def test_a_mark_holds_when_the_sensitivity_changes():
    marks = ((await play([-0.5], sensitivity=1)).mark(),)
    assert not (await play([-0.5], marks=marks, sensitivity=2)).incidents
    assert (await play([0.5], marks=marks)).incidents


async def test_a_real_mark_outweighs_false_ones_and_the_memory():
    first = await play([1] * 25)
    real = first.mark(is_real=True)
    for marks in ((first.mark(), real), (real, first.mark())):
        run = await play([1, -3], first.state, marks=marks)
        assert run.incidents and [window.is_marked for window in run.windows] == [True, False]


async def test_a_mark_leaves_nothing_behind_when_it_is_undone():
    marks = ((await play([1])).mark(),)
    marked = await play([1] * 5, marks=marks)
    assert (await play([1], marked.state)).windows[0].score == pytest.approx(1, abs=0.01)


async def test_a_mark_on_a_rules_incident_changes_only_that_rule():
    rules = {"fence": "someone climbs the fence"}
    marks = ((await play([2], rules=rules)).mark(rule="fence"),)
    scores = (await play([2], marks=marks, rules=rules)).windows[0].scores
    assert scores["fence"] < 0 < scores[""]
