import base64
import hashlib
import hmac

import pytest

from hosted import eventually, hosted
from keenwatch.config.settings import load_settings
from keenwatch.core.errors import InputError
from peers import Receiver, Subscriber, WebServer, respond

NOWHERE = "rtsp://127.0.0.1:1/"
HOOK = {"url": "http://127.0.0.1/", "secret": Receiver.SECRET}


class Recorder(WebServer):
    def __init__(self, status, **headers):
        self.requests, self.reply = [], (status, headers)
        super().__init__()
        self.settings = {"other": {"url": self.url, "secret": Receiver.SECRET}}

    def answer(self, request):
        self.requests.append((request.headers, request.rfile.read(int(request.headers["content-length"]))))
        respond(request, self.reply[0], content_length=0, **self.reply[1])


async def test_the_signature_is_an_hmac_of_the_id_the_time_and_the_body(tmp_path):
    with Recorder(204) as target:
        async with hosted(tmp_path, webhooks=target.settings) as host:
            await host.client.add_camera("door", NOWHERE)
            ((headers, body),) = await eventually(lambda: target.requests)
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(Receiver.SECRET.removeprefix("whsec_")), signed, hashlib.sha256)
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


async def test_a_redirect_is_not_followed_and_one_failing_target_holds_up_no_other(tmp_path, receiver):
    with Recorder(200) as elsewhere, Recorder(307, location=elsewhere.url) as target:
        async with hosted(tmp_path, webhooks=target.settings | receiver.settings) as host:
            for name in "ab":
                await host.client.add_camera(name, NOWHERE)
            await eventually(lambda: len(receiver.updates) == 2 and len(target.requests) > 1)
            parts = {part.name: part for part in (await host.client.status()).parts}
    assert (parts["webhook other"].error, parts["webhook other"].waiting) == ("it answers 307", 2)
    assert len({headers["webhook-id"] for headers, _ in target.requests}) == 1
    assert not elsewhere.requests


async def test_a_new_target_starts_from_now_and_an_old_one_from_where_it_was(tmp_path, receiver):
    async with hosted(tmp_path) as host:
        await host.client.add_camera("before", NOWHERE)
        await host.camera("offline", "before")
    receiver.status = 500
    async with hosted(tmp_path, webhooks=receiver.settings) as host:
        await host.client.add_camera("refused", NOWHERE)
        await eventually(lambda: receiver.refused)
    receiver.status = 200
    async with hosted(tmp_path, webhooks=receiver.settings) as host:
        await host.client.add_camera("after", NOWHERE)
        await eventually(lambda: len(receiver.updates) > 1)
    assert [update["stream"] for update in receiver.updates] == ["refused", "after"]


async def test_a_removed_camera_leaves_nothing_retained(tmp_path, broker):
    with Subscriber(broker) as subscriber:
        async with hosted(tmp_path, mqtt=broker.settings) as host:
            await host.client.add_camera("door", NOWHERE)
            await eventually(lambda: subscriber.latest("keenwatch/cameras/door/alarm") == b"OFF")
            await host.camera("offline")
            await host.client.remove_camera("door")
            await eventually(lambda: len(subscriber.updates) == 2)
    last = {message.topic: message.payload for message in subscriber.messages if "door" in message.topic}
    assert len(last) == 10 and not any(last.values())


@pytest.mark.parametrize(
    "settings",
    [
        {"webhooks": {"a": {"url": "http://127.0.0.1/hunter2"}}},
        {"webhooks": {"a": {"url": "http://127.0.0.1/", "secret": "hunter2"}}},
        {"webhooks": {"a": {"url": "file:///hunter2", "secret": Receiver.SECRET}}},
        {"webhooks": {"a": {**HOOK, "headers": {"X-Key": "hunter2\r\nX-More: 1"}}}},
        {"webhooks": {"a": {**HOOK, "headers": {"X-Key: hunter2": "a"}}}},
        {"webhooks": {"a": {**HOOK, "headers": {"Webhook-Signature": "hunter2"}}}},
        {"mqtt": {"host": "127.0.0.1", "prefix": "a/#"}},
        {"notify": {"a": {"url": "json://127.0.0.1/hunter2", "during": "at night"}}},
        {"notify": {"a": {"url": "json://127.0.0.1/hunter2", "kinds": []}}},
        {"public_url": "https://admin:hunter2@watch.example.com"},
    ],
)
def test_a_target_that_cannot_work_is_refused_without_repeating_its_secrets(settings):
    with pytest.raises(InputError) as caught:
        load_settings(**settings)
    assert "hunter2" not in str(caught.value)


def test_a_secret_may_come_from_a_variable_while_its_target_is_in_the_file(tmp_path, monkeypatch):
    (tmp_path / "k.yaml").write_text("webhooks: {pager: {url: 'http://127.0.0.1/'}}")
    monkeypatch.setenv("KEENWATCH_WEBHOOKS__PAGER__SECRET", Receiver.SECRET)
    assert load_settings(tmp_path / "k.yaml").webhooks["pager"].secret.get_secret_value() == Receiver.SECRET
