"""One real Ray for the whole module, with scripted stages that work on one call at a time, as a model does."""

import itertools
import os
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from cameras import HttpCamera
from keenwatch.config.settings import load_settings
from keenwatch.core.errors import InputError
from keenwatch_client import Client, Frame
from peers import wait_for
from processes import scored_since, scripted_serving
from scripted import picture, video

STAGES = ("Coordinator", "Encoder", "Reasoner", "Localizer", "Describer")
ELASTIC = {"max": 2, "up_after_s": 1, "down_after_s": 1}
REPLICAS = {
    "coordinator": ELASTIC | {"target": 10},
    "encoder": ELASTIC | {"target": 4},
    "reasoner": ELASTIC,
    "describer": {"min": 0, "down_after_s": 1},
}

# So long a lease that only a hand-over, and no expiry, can move a stream within a test's patience.
SETTINGS = {"replicas": REPLICAS, "live": {"lease_s": 600}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scaling")
    with scripted_serving(folder, SETTINGS, always_asks=True, ask_s=0.3, one_at_a_time=True) as server:
        yield server


def running(server, stage):
    """Replicas that take calls."""
    time.sleep(0.5)
    with Client(server.address) as client:
        return float(re.search(rf'keenwatch_replicas{{stage="{stage}"}} (.+)', client.metrics())[1])


@contextmanager
def pushing(server, count, *, flat_out):
    """Gives each stream's decisions so far. Flat out, it sends a window as soon as the last is scored."""
    over, decisions = threading.Event(), [[] for _ in range(count)]

    def push(index):
        def frames():
            for tick in itertools.count():
                yield Frame(2 * tick, picture(-3, tick))
                while not over.wait(0.02) and (len(decisions[index]) < tick or (tick and not flat_out)):
                    pass
                if over.is_set():
                    return

        with Client(server.address) as client:
            for event in client.frame_events(f"stream-{index}", frames(), scores_only=True):
                if event.HasField("decision"):
                    decisions[index].append(event.decision)

    with ThreadPoolExecutor(count) as pool:
        calls = [pool.submit(push, index) for index in range(count)]
        try:
            yield decisions
        finally:
            over.set()
        for call in calls:
            call.result()


def test_the_reasoner_scales_up_under_load_and_down_after_it_while_the_others_stay(server):
    wait_for(lambda: not server.replicas("Describer"))
    others = {stage: server.replicas(stage) for stage in STAGES if stage != "Reasoner"}

    def reasoners():
        assert {stage: server.replicas(stage) for stage in others} == others
        return running(server, "Reasoner")

    assert reasoners() == 1
    with pushing(server, 8, flat_out=True):
        wait_for(lambda: reasoners() == 2)
    wait_for(lambda: reasoners() == 1)


def test_the_describer_comes_back_from_zero_for_a_review(server, tmp_path):
    wait_for(lambda: not server.replicas("Describer"))
    with Client(server.address) as client:
        (incident,) = client.analyze(video(tmp_path / "v.mp4", [-3, 3])).incidents_polars().to_dicts()
    assert incident["description"] == "Something happens."


def test_calls_that_were_with_a_killed_reasoner_are_answered_by_the_next(server):
    with pushing(server, 2, flat_out=True) as decisions:
        wait_for(lambda: all(decisions))
        for pid in server.replicas("Reasoner"):
            os.kill(pid, signal.SIGKILL)
        before, killed_s = [len(stream) for stream in decisions], time.monotonic()
        wait_for(lambda: all(len(stream) > count + 1 for stream, count in zip(decisions, before, strict=True)))
        assert time.monotonic() - killed_s < 30
    for stream in decisions:
        assert [(d.start_s, d.status) for d in stream] == [(2 * n, stream[0].STATUS_SCORED) for n in range(len(stream))]


def test_coordinators_follow_their_cameras_and_hand_them_over_on_leaving(server):
    names = [f"camera-{index}" for index in range(12)]
    with Client(server.address) as client, HttpCamera(interval_s=0.5) as camera:
        for name in names:
            client.add_camera(name, camera.url)
        wait_for(lambda: running(server, "Coordinator") == 2 and camera.connections >= 12 + 6)
        with pushing(server, 2, flat_out=False):  # Calls that never end must not hold a Coordinator back.
            for name in names[6:]:
                client.remove_camera(name)
            wait_for(lambda: len(server.replicas("Coordinator")) == 1)
        left_s = time.time()
        wait_for(lambda: all(scored_since(client, name, left_s + 4) for name in names[:6]))


@pytest.mark.parametrize(
    ("replicas", "span"),
    [({}, (1, 1)), ({"count": 3}, (3, 3)), ({"max": 4}, (1, 4)), ({"min": 2}, (2, 2)), ({"min": 0}, (0, 1))],
)
def test_count_fills_in_for_min_and_max(replicas, span):
    describer = load_settings(replicas={"describer": replicas}).replicas.describer
    assert (describer.fewest, describer.most) == span


def test_scoring_cannot_scale_to_zero_and_min_cannot_pass_max():
    with pytest.raises(InputError, match=r"replicas\.reasoner: only the localizer and the describer"):
        load_settings(replicas={"reasoner": {"min": 0}})
    with pytest.raises(InputError, match="min is more than max"):
        load_settings(replicas={"encoder": {"min": 3, "max": 2}})
