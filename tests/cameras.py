"""Cameras that misbehave on request. Each sends a `Scene` in real time."""

import itertools
import re
import select
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from urllib.parse import urlsplit

import av
import numpy as np
import trustme
from PIL import Image

from keenwatch.video.pictures import to_jpeg
from peers import WebServer, respond
from scripted import picture

CLOCK_RATE = 90_000
CALM, ALARMING = -3, 3


@dataclass
class Scene:
    """A test changes these while the camera runs."""

    level: float = CALM
    size: tuple = (64, 64)
    interval_s: float = 0.1
    stalled: bool = False
    draw: object = None
    """Gives the picture for a frame's number, in place of the changing picture."""
    first_stamp: int = 0
    stamp_rate: float = 1
    """How fast the camera's clock runs."""
    lists_sound: bool = False
    """It lists a sound track, as its second."""
    over: threading.Event = field(default_factory=threading.Event)

    def pictures(self):
        for index in itertools.count():
            if self.over.wait(self.interval_s):
                return
            if not self.stalled:
                image = self.draw(index) if self.draw else picture(self.level, index)
                yield np.asarray(Image.fromarray(image).resize(self.size, Image.Resampling.NEAREST))

    def encode_to(self, target, **options):
        """Starts the container afresh whenever the size or the first timestamp changes, as a camera would."""
        for (size, first_stamp), images in itertools.groupby(self.pictures(), lambda i: (i.shape, self.first_stamp)):
            with av.open(target, "w", **options) as container:
                stream = container.add_stream("libx264", 25, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"})
                stream.height, stream.width = size[:2]
                stream.codec_context.time_base = Fraction(1, CLOCK_RATE)
                if self.lists_sound:
                    container.add_stream("pcm_alaw", 8000, layout="mono")
                started_s = time.monotonic()
                for image in images:
                    frame = av.VideoFrame.from_ndarray(image, "rgb24")
                    frame.time_base = Fraction(1, CLOCK_RATE)
                    frame.pts = first_stamp + round((time.monotonic() - started_s) * self.stamp_rate * CLOCK_RATE)
                    container.mux(stream.encode(frame))


def jpeg_part(jpeg):
    return b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)


class HttpCamera(WebServer):
    """MJPEG, or H.264 in MPEG-TS."""

    def __init__(self, codec="mjpeg", **scene):
        self.scene, self.codec, self.connections = Scene(**scene), codec, 0
        super().__init__()

    def answer(self, request):
        self.connections += 1
        if self.codec == "h264":
            respond(request)
            with suppress(av.FFmpegError):
                self.scene.encode_to(request.wfile, format="mpegts", options={"flush_packets": "1"})
            return
        respond(request, content_type="multipart/x-mixed-replace; boundary=frame")
        for jpeg in map(to_jpeg, self.scene.pictures()):
            request.wfile.write(jpeg_part(jpeg))

    def __exit__(self, *details):
        self.scene.over.set()
        super().__exit__(*details)


class SnapshotCamera(WebServer):
    """Answers each request with one JPEG, of three brightnesses in turn."""

    def __init__(self, side=64):
        self.requests, self._tiles = 0, (side // 64, side // 64, 1)
        super().__init__()

    def answer(self, request):
        self.requests += 1
        jpeg = to_jpeg(np.tile(picture(CALM + self.requests % 3, self.requests), self._tiles))
        respond(request, content_type="image/jpeg", content_length=len(jpeg))
        request.wfile.write(jpeg)


class Relay:
    """Stands before the server at `url`, to add TLS with an unknown certificate, refuse requests, or go silent."""

    def __init__(self, url, *, tls=False, refuses=lambda request: None):
        """`refuses` gives the RTSP status with which to answer a request, or None to pass it on."""
        parts, self.is_cut, self._refuses = urlsplit(url), False, refuses
        self._target, self._tls = (parts.hostname, parts.port), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if tls else None
        if tls:
            trustme.CA().issue_cert("camera.invalid").configure_cert(self._tls)
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._relay)
        self._server.daemon_threads = True
        self.url = f"{parts.scheme}{'s' * tls}://127.0.0.1:{self._server.server_address[1]}{parts.path}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def _relay(self, plain, *_):
        with (
            suppress(OSError),
            self._tls.wrap_socket(plain, server_side=True) if self._tls else plain as viewer,
            socket.create_connection(self._target) as camera,
        ):
            while data := (source := select.select([viewer, camera], [], [])[0][0]).recv(2**16):
                if source is viewer and (status := self._refuses(data)):
                    viewer.sendall(b"RTSP/1.0 %d No\r\n%b\r\n\r\n" % (status, re.search(rb"CSeq: \d+", data)[0]))
                elif not self.is_cut:
                    (camera if source is viewer else viewer).sendall(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Fall:
    """A real clip as a `Scene.draw`. Its first second repeats until `happens` is set, and its last one after."""

    def __init__(self, shared):
        with av.open(shared / "footage/falls/s1_Fall_13.mp4") as container:
            by_tenth = {int(frame.time * 10): frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)}
        self._frames, self._place, self.happens = list(by_tenth.values()), 0, False
        self.scene = {"draw": self, "size": self._frames[0].shape[1::-1]}

    def __call__(self, index):
        self._place = self._place + 1 if self.happens else index % 10
        return self._frames[self._place if self._place < len(self._frames) else index % 10 - 10]


class Publisher:
    """Publishes to an RTSP server for as long as its context lasts."""

    def __init__(self, url, **scene):
        self.scene = Scene(**scene)
        options = {"format": "rtsp", "options": {"rtsp_transport": "tcp", "max_interleave_delta": "1"}}
        self._thread = threading.Thread(target=self.scene.encode_to, args=[url], kwargs=options, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.scene.over.set()
        self._thread.join()
