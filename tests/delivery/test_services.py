"""What each service is sent, what is made of its answer, and `keenwatch notify test`."""

import json
import logging
import re
from urllib.parse import urlsplit

import pytest
import requests
from pydantic import SecretStr

from keenwatch.config.settings import load_settings
from keenwatch.delivery.courier import DeliveryError
from keenwatch.delivery.links import Links
from keenwatch.delivery.notify.outbox import Notice
from keenwatch.delivery.notify.sender import Sender
from keenwatch.delivery.notify.wording import Message, Wording
from keenwatch.video.pictures import to_jpeg
from peers import JsonInbox, MailServer, Ntfy, Site, WebServer, respond
from processes import keenwatch
from scripted import picture

JPEG = to_jpeg(picture(3, 0))
LINK = "https://watch.example.com/incidents/abc"
FIRE = Message("Fire: entrée, 22:14", ["Held since the last message: 2 more (fire)."], LINK, JPEG)
HOSTILE = [
    "@everyone <!channel> <@U123> <@&42> #general /start",
    "[x](https://evil.example) <a href='//evil.example'>x</a>",
    "www.evil.example a@evil.example 192.0.2.1 tg:resolve",
    "*b* _i_ `c` ||s|| ~t~ :fire: &lt;\r\nBcc: x\u202e\0",
]
FIXED_HOSTS = {
    "slack": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
    "discord": f"discord://{'1' * 18}/{'t' * 64}",
    "discord embeds": f"discord://{'1' * 18}/{'t' * 64}?format=markdown",
    "telegram": "tgram://123456789:abcdefg_hijklmnop/100",
}


def send(url, message=FIRE):
    return Sender(SecretStr(url), "https://watch.example.com").send(message)


def named(name, jpeg=None):
    settings = load_settings(public_url="https://watch.example.com")
    wording = Wording(Links(settings), lambda _, time_s: settings.local_time(time_s), 0)
    message = wording.event([Notice(name, name, 0, 0, "abc", held=1)])
    return Message(message.title, message.lines, message.link, jpeg)


def assert_inert(text):
    """But for our own link, and the bold that Apprise puts around a title."""
    assert LINK in text
    rest = re.sub(r"</?b>|\d\d:\d\d", "", text.replace(LINK, ""))
    assert not re.search(r"[@<>\[\]*`|~#/&\u202e\0]|\w[.:]\w|\b_|_\b|\nBcc", rest), rest


@pytest.fixture
def captured(monkeypatch):
    """These services have fixed hosts, so their requests are answered here and never leave the process."""
    sent = []

    def answer(_, request, **options):
        sent.append(request)
        response = requests.Response()
        is_slack = urlsplit(request.url).hostname == "hooks.slack.com"
        response.status_code, response._content = 200, b"ok" if is_slack else b'{"ok": true, "result": {}}'
        return response

    monkeypatch.setattr(requests.Session, "send", answer)
    monkeypatch.setattr("apprise.url.URLBase.throttle", lambda *_, **__: None)
    return sent


@pytest.mark.parametrize("kind", [Ntfy, JsonInbox, MailServer])
def test_a_message_arrives_whole_and_names_stay_text(kind):
    with kind() as server:
        assert send(server.apprise_url) == ""
        for name in HOSTILE:
            send(server.apprise_url, named(name, JPEG))
    fire, *others = server.messages
    assert (fire.title, fire.text.split(), fire.picture) == (FIRE.title, FIRE.body.split(), JPEG)
    assert len(others) == len(HOSTILE)
    for message in others:
        assert_inert(f"{message.title}\n{message.text}")


def test_a_tap_in_ntfy_opens_the_incident_and_fetches_no_icon(ntfy):
    send(ntfy.apprise_url)
    (message,) = ntfy.messages
    assert message.fields["click"] == LINK and not {"icon", "markdown"} & message.fields.keys()


@pytest.mark.parametrize("service", FIXED_HOSTS)
@pytest.mark.parametrize("name", HOSTILE)
def test_names_cannot_mention_or_link_in_a_chat(captured, service, name):
    assert send(FIXED_HOSTS[service], named(name)) == ""
    (request,) = captured
    payload = json.loads(request.body)
    (part,) = payload.get("attachments") or payload.get("embeds") or [payload]
    text = "\n".join(part.get(field, "") for field in ("title", "text", "content", "description"))
    assert_inert(re.sub(r"\\(?=[.()-])", "", text))  # Markdown's escapes.
    assert "allow_mentions" not in payload


@pytest.mark.parametrize(("service", "posts", "pictures"), [("slack", 1, 0), ("discord", 2, 1), ("telegram", 1, 1)])
def test_how_each_chat_gets_the_picture(captured, service, posts, pictures):
    assert send(FIXED_HOSTS[service]) == ""
    bodies = [r.body if isinstance(r.body, bytes) else r.body.encode() for r in captured]
    assert (len(bodies), sum(JPEG in body for body in bodies)) == (posts, pictures)
    assert LINK.encode() in bodies[0]


def test_a_service_that_refuses_pictures_still_gets_the_words(ntfy):
    ntfy.takes_attachments = False
    assert send(ntfy.apprise_url).endswith("because it answers 400: invalid request: attachments not allowed")
    assert [(message.title, message.picture) for message in ntfy.messages] == [(FIRE.title, None)]


def test_one_bad_recipient_is_no_reason_to_send_again_to_the_others():
    with MailServer() as server:
        assert send(f"{server.apprise_url},nobody@example.com") == "only part of it arrived, because it answers 550"
        with pytest.raises(DeliveryError, match=r"^it answers 550$"):
            send(server.apprise_url.replace("guard@", "nobody@"))
    assert len(server.messages) == 1


class Parrot(WebServer):
    def answer(self, request):
        request.rfile.read(int(request.headers["content-length"]))
        reply = json.dumps({"code": 40301, "error": "/site is closed to hunter2"}).encode()
        respond(request, 403, content_length=len(reply))
        request.wfile.write(reply)


def test_an_address_reaches_no_error_and_no_log(caplog, capfd):
    caplog.set_level(logging.DEBUG)
    with Parrot() as parrot, JsonInbox() as inbox, Site({"hunter2": inbox.url}) as redirect:
        reasons = {
            f"ntfy://guard:hunter2@{parrot.address}/site": "it answers 403: /*** is closed to ***",
            f"json://{redirect.address}/hunter2": "it answers 302",
            "json://127.0.0.1:1/hunter2": "it cannot be reached",
            "mailto://127.0.0.1:1?from=hunter2@example.com&to=hunter2@example.com": "it cannot be reached",
            "hunter2://127.0.0.1:1/hunter2": "its url is not an address that Apprise can use",
        }
        for url, reason in reasons.items():
            with pytest.raises(DeliveryError, match=f"^{re.escape(reason)}") as caught:
                send(url, Message("Fire", [], LINK))
            assert "hunter2" not in str(caught.value)
        assert not inbox.messages
        send(inbox.apprise_url)
    assert not re.search(r"hunter2|site|127\.0\.0\.1", caplog.text + "".join(capfd.readouterr()))


def test_the_command_sends_a_sample_and_says_what_the_service_answered(tmp_path, ntfy, monkeypatch):
    (tmp_path / "k.yaml").write_text("notify: {Night-Guard: {kinds: [fire]}}")
    monkeypatch.setenv("KEENWATCH_NOTIFY__NIGHT_GUARD__URL", ntfy.apprise_url)

    def run(name):
        done = keenwatch("notify", "test", name, "--config", tmp_path / "k.yaml")
        return done.returncode, (done.stdout + done.stderr).strip()

    assert run("Night-Guard") == (0, "ntfy took the message")
    (message,) = ntfy.messages
    assert message.title.startswith("Test: ") and message.picture.startswith(b"\xff\xd8")
    ntfy.status = 401
    assert run("Night-Guard") == (1, "keenwatch: notify Night-Guard: it answers 401: not now")
    assert run("typo") == (1, "keenwatch: there is no such name under `notify`; there are: Night-Guard")
