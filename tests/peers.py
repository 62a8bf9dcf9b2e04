"""Real servers for tests, each on loopback with its other protocols off. A test is skipped where one is missing."""

import base64
import email
import email.policy
import getpass
import hashlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from email.header import decode_header, make_header
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import paho.mqtt.client as paho
import psycopg
import pytest
import standardwebhooks
from aiosmtpd.controller import Controller

from processes import free_port

PATIENCE_S = 90


def wait_for(condition, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


class Process:
    """A server that can be stopped, and started again on the same port."""

    stop_signal = signal.SIGTERM

    def __init__(self, port, command, **options):
        self.port, self._command, self._options = port, command, options
        self.start()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(self._command, **quiet, **self._options)
        wait_for(self._answers)

    def _answers(self):
        assert self._process.poll() is None, f"{self._command[0]} did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self._process.send_signal(self.stop_signal)
        self._process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class MediaServer(Process):
    """Anyone may publish, and read any path but `private`."""

    USERNAME, PASSWORD = "viewer", "p@ss#w%41/rd"

    def __init__(self, folder):
        self._ports = ports = {"rtsp": free_port(), "rtmp": free_port(), "hls": free_port()}
        digest = base64.b64encode(hashlib.sha256(self.PASSWORD.encode()).digest()).decode()
        config = {
            **dict.fromkeys(("webrtc", "srt", "api", "metrics", "pprof", "playback"), False),
            **{f"{name}Address": f"127.0.0.1:{port}" for name, port in ports.items()},
            "rtspTransports": ["tcp"],
            "hlsVariant": "mpegts",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}, {"action": "read", "path": "~^[^p].*$"}]},
                {"user": self.USERNAME, "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        (folder / "mediamtx.yml").write_text(json.dumps(config))
        super().__init__(ports["rtsp"], [program("mediamtx"), "mediamtx.yml"], cwd=folder)

    def url(self, path, protocol="rtsp"):
        address = f"127.0.0.1:{self._ports[protocol]}/{path}"
        return f"http://{address}/index.m3u8" if protocol == "hls" else f"{protocol}://{address}"


class Broker(Process):
    """It keeps sessions across a restart, so a `Subscriber` misses nothing."""

    def __init__(self, folder):
        port, user = free_port(), getpass.getuser()
        lines = [f"listener {port} 127.0.0.1", "allow_anonymous true", f"user {user}", "persistence true"]
        (folder / "mosquitto.conf").write_text("\n".join([*lines, f"persistence_location {folder}"]))
        super().__init__(port, [program("mosquitto"), "-c", "mosquitto.conf"], cwd=folder)
        self.settings = {"host": "127.0.0.1", "port": port}


class Subscriber:
    def __init__(self, broker):
        self.messages, subscribed = [], threading.Event()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=False)
        self.client.on_message = self._keep
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        self.client.subscribe("#", qos=1)
        assert subscribed.wait(PATIENCE_S)

    def _keep(self, client, data, message):
        self.messages.append(message)

    def payloads(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]

    def latest(self, topic):
        return (self.payloads(topic) or [None])[-1]

    @property
    def updates(self):
        return [json.loads(payload) for payload in self.payloads("keenwatch/updates")]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()


class Postgres(Process):
    stop_signal = signal.SIGQUIT  # As abrupt as a crash.

    def __init__(self, folder):
        options = {"cwd": folder}
        if os.geteuid() == 0:  # It refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        initdb = [program("initdb"), "-D", ".", "-U", "postgres", "-E", "UTF8", "--no-sync", "--no-locale"]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        port = free_port()
        super().__init__(
            port, [program("postgres"), "-D", ".", "-h", "127.0.0.1", "-k", "", "-p", str(port)], **options
        )

    def _url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return super()._answers() and psycopg.connect(self._url()).close() is None

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)


class WebServer:
    """Gives each request to `self.answer`."""

    def __init__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(ConnectionError):
                    owner.answer(self)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}/"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def respond(request, status=200, **headers):
    request.send_response(status)
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()


class Site(WebServer):
    """Serves `files` by path. A value that is text is an address to redirect to."""

    def __init__(self, files):
        self.files = files
        super().__init__()

    def answer(self, request):
        content = self.files.get(request.path[1:])
        if isinstance(content, bytes):
            respond(request, content_length=len(content))
            request.wfile.write(content)
        else:
            respond(request, 302, location=content) if content else respond(request, 404)


class Receiver(WebServer):
    """A webhook's other end. It keeps only what is rightly signed, and only while `status` is 200."""

    SECRET = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0cywgbm8gbW9yZQ=="

    def __init__(self):
        self.status, self.updates, self.arrived_s, self.refused = 200, [], {}, 0
        super().__init__()
        self.settings = {"hook": {"url": self.url, "secret": self.SECRET}}

    def answer(self, request):
        body, status = request.rfile.read(int(request.headers["content-length"])), self.status
        update = standardwebhooks.Webhook(self.SECRET).verify(body, dict(request.headers))
        assert update["update_id"] == request.headers["webhook-id"]
        if status == 200:
            self.arrived_s.setdefault(update["cursor"], time.time())
            self.updates.append(update)
        else:
            self.refused += 1
        respond(request, status, content_length=0)


def _heard(title, text, picture, **more):
    """A message for a person, whichever service has had it."""
    return SimpleNamespace(title=title, text=text, picture=picture, arrived_s=time.time(), **more)


class Ntfy(WebServer):
    """Publishing as docs.ntfy.sh/publish describes it, with the limits of the public server."""

    TOPIC = "s3cret-topic"
    _ALIASES = (("title", "t"), ("message", "m"), ("click",), ("filename", "file", "f"), ("markdown", "md"), ("icon",))

    def __init__(self):
        self.status, self.takes_attachments, self.messages, self.refused = 200, True, [], 0
        super().__init__()
        self.apprise_url = f"ntfy://guard:hunter2@{self.address}/{self.TOPIC}"

    def answer(self, request):
        body = request.rfile.read(int(request.headers["content-length"]))
        code, error = (self.status * 100 + 1, "not now") if self.status != 200 else self._publish(request, body)
        self.refused += bool(error)
        reply = json.dumps({"code": code, "http": code // 100, "error": error} if error else {"event": "message"})
        respond(request, code // 100, content_type="application/json", content_length=len(reply))
        request.wfile.write(reply.encode())

    def _publish(self, request, body):
        address, attachment = urlsplit(request.path), None
        fields = self._parameters(request.headers, dict(parse_qsl(address.query)))
        if address.path == "/":
            fields |= json.loads(body)
            body = fields.pop("message", "").encode()
        if not re.fullmatch(r"[-_A-Za-z0-9]{1,64}", address.path[1:] or fields.get("topic", "")):
            return 40009, "invalid request: topic invalid"
        if len(fields.get("title", "").encode()) > 1024:
            return 40000, "invalid request: title too large"
        if "filename" in fields or len(body) > 4096 or body.decode(errors="ignore").encode() != body:
            if not self.takes_attachments:
                return 40014, "invalid request: attachments not allowed"
            if len(body) > 2 * 2**20:
                return 41301, "attachment too large"
            attachment, text = body, fields.get("message", f"You received a file: {fields.get('filename')}")
        else:
            text = body.decode() or fields.get("message", "triggered")
        self.messages.append(_heard(fields.get("title"), text.replace("\\n", "\n"), attachment, fields=fields))
        return 20000, ""

    def _parameters(self, headers, query):
        found = {}
        for names in self._ALIASES:
            values = [headers[f"x-{names[0]}"], *(headers[name] or query.get(name) for name in names)]
            if value := next(filter(None, values), None):
                found[names[0]] = str(make_header(decode_header(value)))
        return found


class JsonInbox(WebServer):
    """The other end of Apprise's JSON target."""

    def __init__(self):
        self.messages = []
        super().__init__()
        self.apprise_url = f"json://{self.address}/hunter2"

    def answer(self, request):
        body = json.loads(request.rfile.read(int(request.headers["content-length"])))
        picture = next((base64.b64decode(each["base64"]) for each in body["attachments"]), None)
        self.messages.append(_heard(body["title"], body["message"], picture))
        respond(request, content_length=0)


class MailServer:
    """Real SMTP. It has no mailbox named `nobody`."""

    def __init__(self):
        self.messages, port = [], free_port()
        self._server = Controller(self, "127.0.0.1", port, server_hostname="localhost", ready_timeout=PATIENCE_S)
        self.apprise_url = f"mailto://127.0.0.1:{port}?from=keenwatch@example.com&to=guard@example.com"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return f"550 {address} has no mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        picture = next((p.get_content() for p in mail.walk() if p.get_content_type() == "image/jpeg"), None)
        self.messages.append(_heard(mail["subject"], mail.get_body(["plain"]).get_content(), picture, mail=mail))
        return "250 OK"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()


@pytest.fixture(scope="session")
def mediamtx(tmp_path_factory):
    with MediaServer(tmp_path_factory.mktemp("mediamtx")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    # Not under pytest's own folder, which another user may not enter.
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder)) as server:
        yield server


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as server:
        yield server


@pytest.fixture
def ntfy():
    with Ntfy() as server:
        yield server


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
