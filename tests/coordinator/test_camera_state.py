from cameras import HttpCamera
from keenwatch.coordinator import camera_state


async def states(host):
    return [entry["state"] for entry in await host.log("camera")]


async def test_a_healthy_camera_sends_no_offline_alert_and_says_when_it_is_not_scored(host):
    with HttpCamera() as camera:
        added = await host.client.add_camera("door", camera.url)
        assert added.state == added.STATE_CONNECTING
        await host.camera("online")
        host.system.stage_health.why_unscored = "the Encoder is stuck"
        await host.camera("unscored", detail="the Encoder is stuck")
        host.system.stage_health.why_unscored = ""
        await host.camera("online")
        assert await states(host) == ["online", "unscored", "online"]


async def test_a_camera_that_never_finishes_connecting_goes_offline(host, monkeypatch):
    monkeypatch.setattr(camera_state, "_CONNECTING_S", 0.2)
    with HttpCamera(stalled=True) as camera:
        await host.client.add_camera("door", camera.url)
        await host.camera("offline", detail="no usable picture")
        assert await states(host) == ["offline"]
