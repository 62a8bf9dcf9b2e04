"""Receivers that refuse an update, answer slowly or are away."""

import asyncio
import json
import time

import pytest

from hosted import eventually, hosted, refusal, together
from keenwatch.core.telemetry.readings import Readings
from keenwatch.delivery import webhook
from keenwatch.store import log
from keenwatch_client import Frame
from peers import Receiver, WebServer, respond
from processes import keenwatch
from scripted import pictures

NOWHERE = "rtsp://127.0.0.1:1/"


class Judge(WebServer):
    """`verdict(update)` gives the status, and `reason` is the body of a refusal."""

    def __init__(self, verdict, reason=b""):
        self.verdict, self.reason, self.taken, self.refused = verdict, reason, [], []
        super().__init__()
        self.settings = {"pager": {"url": f"{self.url}hook/hunter2?key=swordfish", "secret": Receiver.SECRET}}

    def answer(self, request):
        update = json.loads(request.rfile.read(int(request.headers["content-length"])))
        status, self.headers = self.verdict(update), request.headers
        (self.taken if status == 200 else self.refused).append(update)
        respond(request, status, content_length=len(self.reason))
        request.wfile.write(self.reason)

    @property
    def streams(self):
        return [update["stream"] for update in self.taken]


def has_pictures(update):
    return any(snapshot.get("jpeg") for snapshot in update.get("snapshots", ()))


async def part(host):
    return (await host.client.status()).parts[-1]


async def caught_up(host):
    async def is_caught_up():
        return not (await part(host)).waiting

    await eventually(is_caught_up)


async def go_offline(host, *names):
    """One update for each, in this order."""
    for name in names:
        await host.client.add_camera(name, NOWHERE)
        await host.logged("camera", stream=name)


async def push_an_incident(host):
    frames = [Frame(index / 2, image) for index, image in enumerate(pictures([-3, 3, 3, -3, -3]))]
    assert [event async for event in host.client.frame_events("door", frames)]


@pytest.mark.parametrize("status", [400, 413, 422])
async def test_a_refused_update_is_set_aside_with_the_reason_and_the_next_goes_on(tmp_path, status):
    with Judge(lambda update: status if update["stream"] == "bad" else 200, b"no such field") as judge:
        async with hosted(tmp_path, webhooks=judge.settings) as host:
            await go_offline(host, "bad", "good")
            await caught_up(host)
            state, (aside,) = await part(host), await host.client.set_aside()
            readings = Readings(await host.client.metrics())
    assert judge.streams == ["good"] and len(judge.refused) == 1
    assert (aside.target, aside.update.stream.name) == ("webhook pager", "bad")
    assert (state.error, state.set_aside, state.refusal) == ("", 1, f"it answers {status}: no such field")
    assert readings.total("part_set_aside", part="webhook pager") == 1


async def test_a_webhook_sends_its_own_headers_and_never_shows_them(tmp_path, caplog):
    with Judge(lambda update: 400, b"the key opensesame is old") as judge:
        judge.settings["pager"]["headers"] = {"X-Api-Key": "opensesame"}
        async with hosted(tmp_path, webhooks=judge.settings) as host:
            await go_offline(host, "a")
            await caught_up(host)
            assert (await part(host)).refusal == "it answers 400: the key *** is old"
            assert "opensesame" not in repr(host.system.settings) + caplog.text
    assert judge.headers["x-api-key"] == "opensesame"


async def test_an_update_that_is_too_large_goes_without_its_pictures(tmp_path):
    with Judge(lambda update: 413 if has_pictures(update) else 200) as judge:
        async with hosted(tmp_path, quick=False, webhooks=judge.settings) as host:
            await push_an_incident(host)
            await caught_up(host)
            assert not await host.client.set_aside()
    assert judge.refused[0]["update_id"] == judge.taken[0]["update_id"]
    assert judge.taken[0]["change"] == "opened" and judge.taken[0]["snapshots"][0]["address"]


@pytest.mark.parametrize("status", [401, 404, 429, 503])
async def test_an_outage_loses_no_update_and_no_picture(tmp_path, status):
    with Judge(lambda update: status) as judge:
        async with hosted(tmp_path, quick=False, live={"longest_retry_s": 0.1}, webhooks=judge.settings) as host:
            await push_an_incident(host)
            await eventually(lambda: len(judge.refused) > 3)
            assert (await part(host)).error == f"it answers {status}"
            judge.verdict = lambda update: 200
            await caught_up(host)
    assert [update["cursor"] for update in judge.taken] == list(range(1, len(judge.taken) + 1))
    assert len(judge.taken) >= 3 and all(map(has_pictures, judge.taken))


async def test_a_receiver_that_is_slower_than_the_first_timeout_gets_everything(tmp_path, monkeypatch):
    monkeypatch.setattr(webhook, "_SHORTEST_PATIENCE_S", 0.2)
    with Judge(lambda update: time.sleep(0.5) or 200) as judge:
        async with hosted(tmp_path, webhooks=judge.settings) as host:
            await go_offline(host, "a", "b")
            await caught_up(host)
    assert judge.streams[0] == "a" and judge.streams[-1] == "b"


async def test_any_coordinator_can_have_them_sent_again_with_their_pictures(tmp_path, database_url):
    with Judge(lambda update: 400) as judge:
        async with together(tmp_path, database_url, quick=False, webhooks=judge.settings) as group:
            first = await group.start()
            await push_an_incident(first)
            await first.logged(change="clip_saved")
            await caught_up(first)
            second, count = await group.start(), (await part(first)).set_aside

            async def settled():
                return not any(each.queued for each in await second.client.set_aside())

            judge.verdict, judge.reason = lambda update: 422 if update["cursor"] == 2 else 200, b"still no"
            assert await second.client.resend_set_aside("pager") == count >= 3
            await eventually(settled)
            assert [(e.update.cursor, e.reason) for e in await first.client.set_aside()] == [
                (2, "it answers 422: still no")
            ]
            assert (await refusal(second.client.resend_set_aside("typo")))[0] == "NOT_FOUND"
            await first.system.store.write(log.expire, time.time() + 1, [], 100)
            assert (await part(first)).set_aside == 0
    assert [update["cursor"] for update in judge.taken] == [1, *range(3, count + 1)]
    assert all(map(has_pictures, judge.taken))


async def test_the_commands_show_resend_and_discard_and_the_reason_is_harmless(tmp_path, caplog):
    reason = b"Cannot POST /hook/hunter2?key=swordfish\r\n\x1b[2J\x00\xff" + b"x" * 100_000
    with Judge(lambda update: 400, reason) as judge:
        async with hosted(tmp_path, webhooks=judge.settings) as host:

            async def run(*arguments):
                return await asyncio.to_thread(keenwatch, *arguments, "--server", host.address)

            await go_offline(host, "a", "b")
            await caught_up(host)
            status, listed = await run("status"), await run("alerts", "list")
            assert status.returncode == 1 and "2 set aside" in status.stdout
            first = json.loads(listed.stdout.splitlines()[0])
            assert first["reason"].startswith("it answers 400: Cannot POST /hook/***?key=*** [2J")
            assert first["update"]["stream"] == "a" and len(first["reason"]) < 250
            judge.verdict = lambda update: 200 if update["stream"] == "a" else 400
            assert "Queued 2" in (await run("alerts", "resend")).stdout
            await eventually(lambda: judge.streams == ["a"] and len(judge.refused) == 3)
            assert "Discarded 1" in (await run("alerts", "discard", "pager")).stdout
            assert (await part(host)).set_aside == 0
    assert "set aside" in caplog.text and "hunter2" not in caplog.text and "swordfish" not in caplog.text
