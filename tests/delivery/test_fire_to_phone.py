"""A fire over RTSP, through the real models, to three kinds of service."""

import base64
from dataclasses import replace

from cameras import Publisher
from hosted import eventually, hosted
from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.stages.building import loader, local_stages
from keenwatch.video.drawn import house_fire
from peers import JsonInbox, MailServer


async def test_a_fire_gives_exactly_one_message_with_its_kind_picture_and_link(
    tmp_path, smolvlm, mediamtx, ntfy, monkeypatch
):
    def real_service(_, **options):
        settings = load_settings(profile="cpu", **options)
        profile = settings.resolved_profile()
        return Service(
            settings, profile, local_stages(profile, replace(loader(profile.models), engine=lambda _: smolvlm))
        )

    monkeypatch.setattr("hosted.service", real_service)
    flames, url = list(house_fire(2, quiet_s=0, burning_s=4))[-4:], mediamtx.url("warehouse")
    with JsonInbox() as inbox, MailServer() as mail:
        services = {"ntfy": ntfy, "json": inbox, "email": mail}
        notify = {name: {"url": service.apprise_url} for name, service in services.items()}
        async with hosted(tmp_path, quick=False, notify=notify, live={"max_delay_s": 60, "stall_s": 30}) as host:
            with Publisher(url, draw=lambda index: flames[index % 4], size=(640, 360)):
                await host.client.add_camera("warehouse", url)
                opened, *_ = await host.logged(change="opened")
                await eventually(lambda: all(service.messages for service in services.values()))
                await host.client.remove_camera("warehouse")
            await host.logged(change="closed")

            async def has_read_the_log():
                return not any(part.waiting for part in (await host.client.status()).parts)

            await eventually(has_read_the_log)
            jpegs = [snapshot["jpeg"] for snapshot in opened["snapshots"]]
    for service in services.values():
        (message,) = service.messages
        assert message.title.startswith("Fire: warehouse, ")
        assert message.text.strip() == f"http://127.0.0.1:8080/incidents/{opened['id']}"
        assert [base64.b64encode(message.picture).decode()] == jpegs
