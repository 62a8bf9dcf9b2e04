"""When the server's own clock or decoding is at fault, cameras go on being scored and the server is named."""

import sys
import time
from types import SimpleNamespace

import pytest

from cameras import ALARMING, HttpCamera
from hosted import assert_tiled, eventually
from keenwatch.video import camera_decoder
from keenwatch_client.v1 import keenwatch_pb2 as pb


@pytest.fixture
def set_clock_back(monkeypatch):
    """For Keenwatch alone: gRPC compares Python's clock with the kernel's."""

    def set_back(seconds):
        clock = SimpleNamespace(**vars(time) | {"time": lambda: time.time() - seconds})
        for name, module in list(sys.modules.items()):
            if name.startswith("keenwatch.") and vars(module).get("time") is time:
                monkeypatch.setattr(module, "time", clock)

    return set_back


async def states(host):
    return [(entry["state"], entry["detail"]) for entry in await host.log("camera")]


async def test_scoring_goes_on_when_the_clock_steps_back(host, set_clock_back):
    with HttpCamera() as camera:
        await host.client.add_camera("door", camera.url)
        await host.scored(2)
        set_clock_back(50)
        camera.scene.level = ALARMING
        await host.logged("incident", change="opened")
        decisions = await host.decisions()
        assert time.time() - 50 < decisions[0].start_s  # The clock has not yet caught up.
        assert "offline" not in dict(await states(host))
    assert_tiled(decisions)
    assert pb.Decision.STATUS_GAP not in {decision.status for decision in decisions}


async def test_a_long_step_back_is_named_and_scoring_starts_again_on_the_new_time(host, set_clock_back):
    with HttpCamera() as camera:
        await host.client.add_camera("door", camera.url)
        await host.scored(2)
        set_clock_back(3600)
        await eventually(lambda: host.decisions(until_s=time.time() - 3000))
        await host.camera("online")
        assert ("offline", "the server's clock was set back by 3600 s") in await states(host)


async def test_a_camera_that_the_server_cannot_decode_in_time_stays_connected_and_says_why(host, monkeypatch):
    decode = camera_decoder.decode
    monkeypatch.setattr(camera_decoder, "decode", lambda *arguments: time.sleep(0.2) or decode(*arguments))
    with HttpCamera("h264", interval_s=0.05) as camera:
        await host.client.add_camera("door", camera.url)
        await host.camera("overloaded", detail="the server cannot decode")
        assert await host.scored(2)
        assert camera.connections == 1 and "offline" not in dict(await states(host))
