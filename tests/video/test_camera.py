"""Reading real streams from cameras that are odd, absent or too much for the server."""

import hashlib
import io
import itertools
import json
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from urllib.request import parse_http_list, parse_keqv_list

import av
import numpy as np
import pytest

from cameras import CALM, HttpCamera, Publisher, Relay, SnapshotCamera, jpeg_part
from keenwatch.config.settings import Live
from keenwatch.core.errors import InputError
from keenwatch.video import camera_decoder
from keenwatch.video.camera import read_camera
from keenwatch.video.camera_connection import connect
from keenwatch.video.ffmpeg import PYAV_MAJOR
from keenwatch.video.pictures import to_jpeg
from peers import Process, Site, WebServer, program, respond, wait_for
from processes import free_port
from scripted import level_of, picture, video


def reading(url, **live):
    return closing(read_camera(url, Live(**live), threading.Event()))


def first_frames(url, count=3, **live):
    with reading(url, **live) as frames:
        return list(itertools.islice(frames, count))


def reason(url, **live):
    with pytest.raises(InputError) as caught:
        first_frames(url, **live)
    return str(caught.value)


@contextmanager
def published(url, **scene):
    def is_up():
        with suppress(InputError):
            return first_frames(url, 1)

    with Publisher(url, **scene):
        wait_for(is_up, 30)
        yield url


@pytest.fixture(scope="module")
def rtsp_url(mediamtx):
    with published(mediamtx.url("odd"), lists_sound=True) as url:
        yield url


def playlist(entry):
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{entry}\n#EXT-X-ENDLIST\n".encode()


class Answering(WebServer):
    def __init__(self, answer):
        self.answer = answer
        super().__init__()


def test_mjpeg_with_no_first_boundary_is_read():
    def answer(request):
        respond(request, content_type="multipart/x-mixed-replace;boundary=frame")
        request.wfile.write(
            b"".join(jpeg_part(to_jpeg(picture(level))) for level in range(4)).removeprefix(b"--frame\r\n")
        )

    with Answering(answer) as camera:
        means = [frame.render(10**6).mean() for frame in first_frames(camera.url, 4)]
    assert means == pytest.approx([picture(level).mean() for level in range(4)], abs=4)


@pytest.mark.parametrize(("path", "side"), [("snap.jpeg", 64), ("cgi-bin/snapshot.cgi?channel=1", 1024)])
def test_a_snapshot_address_is_polled(path, side):
    with SnapshotCamera(side) as camera:
        frames = first_frames(camera.url + path)
    assert {round(level_of(frame.render(10**4))) for frame in frames} == {CALM, CALM + 1, CALM + 2}
    assert [frame.sequence for frame in frames] == [0, 1, 2] and camera.requests <= 4


def intra_refreshed(spoil):
    """Sixty pictures in MPEG-TS, with a sweep every ten and no keyframe after the first."""
    buffer, texture = io.BytesIO(), picture(CALM).repeat(2, 0).repeat(2, 1)
    with av.open(buffer, "w", format="mpegts") as container:
        options = {"tune": "zerolatency", "x264-params": "intra-refresh=1:keyint=10:scenecut=0:cabac=0:threads=1"}
        stream = container.add_stream("libx264", 10, options)
        stream.width = stream.height = 128
        for index in range(60):
            (packet,) = stream.encode(av.VideoFrame.from_ndarray(np.roll(texture, index, 0), "rgb24"))
            if data := spoil(index, bytes(packet)):
                sent = av.Packet(data)
                sent.pts, sent.dts, sent.time_base, sent.stream = packet.pts, packet.dts, packet.time_base, stream
                container.mux(sent)
    pictures = []
    with Site({"live": buffer.getvalue()}) as site, pytest.raises(InputError, match="the stream ended"):
        for frame in read_camera(site.url + "live", Live(), threading.Event()):
            pictures.append(frame.render(128 * 128).tobytes())
    return pictures


def test_intra_refresh_gives_whole_pictures_after_joining_and_after_damage():
    whole = intra_refreshed(lambda index, data: data)
    assert len(whole) == 60
    assert intra_refreshed(lambda index, data: index > 3 and data) == whole[20:]
    assert (
        intra_refreshed(lambda index, data: data[: len(data) // 2] if index == 25 else data) == whole[:25] + whole[40:]
    )


def test_a_camera_that_refuses_its_sound_track_is_read(rtsp_url):
    with Relay(
        rtsp_url, refuses=lambda request: request.startswith(b"SETUP") and b"trackID=1" in request and 404
    ) as relay:
        with pytest.raises(av.HTTPNotFoundError):
            av.open(relay.url, options={"rtsp_transport": "tcp"})
        assert len(first_frames(relay.url)) == 3


def test_a_camera_that_speaks_only_udp_is_read(tmp_path):
    port, rtp_port = free_port(), free_port() & ~1
    addresses = {"rtspAddress": port, "rtpAddress": rtp_port, "rtcpAddress": rtp_port + 1}
    config = {name: f"127.0.0.1:{number}" for name, number in addresses.items()}
    config |= dict.fromkeys(("webrtc", "srt", "rtmp", "hls"), False)
    config |= {"rtspTransports": ["tcp", "udp"], "paths": {"all_others": {}}}
    (tmp_path / "mediamtx.yml").write_text(json.dumps(config))
    with (
        Process(port, [program("mediamtx"), "mediamtx.yml"], cwd=tmp_path),
        published(f"rtsp://127.0.0.1:{port}/live") as url,
        Relay(url, refuses=lambda request: b"RTP/AVP/TCP" in request and 461) as relay,
    ):
        assert len(first_frames(relay.url)) == 3


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("kind", ["rtsp", "rtmp", "mjpeg", "hls"])
def test_cameras_are_read_past_a_proxy_and_with_a_certificate_of_their_own(
    kind, tls, rtsp_url, mediamtx, tmp_path, monkeypatch
):
    files = {"live.m3u8": playlist("v.ts"), "v.ts": video(tmp_path / "v.ts", [0]).read_bytes()}
    with HttpCamera() as camera, Site(files) as site:
        urls = {
            "rtsp": rtsp_url,
            "rtmp": mediamtx.url("odd", "rtmp"),
            "mjpeg": camera.url,
            "hls": site.url + "live.m3u8",
        }
        monkeypatch.delenv("no_proxy", raising=False)
        for variable in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{free_port()}")
        with Relay(urls[kind], tls=tls) as relay:
            assert len(first_frames(relay.url)) == 3


def test_a_sha256_digest_login_works_where_pyav_can_and_is_named_where_it_cannot():
    def digest(*parts):
        return hashlib.sha256(":".join(parts).encode()).hexdigest()

    class Guarded(HttpCamera):
        def answer(self, request):
            said = parse_keqv_list(parse_http_list(request.headers.get("authorization", "").removeprefix("Digest ")))
            login = (digest("admin", "cam", "pw"), "n", said.get("nc", ""), said.get("cnonce", ""), "auth")
            if said.get("response") == digest(*login, digest("GET", request.path)):
                return super().answer(request)
            challenge = 'Digest realm="cam", nonce="n", qop="auth", algorithm=SHA-256'
            return respond(request, 401, www_authenticate=challenge, content_length=0)

    with Guarded() as camera:
        url = camera.url.replace("//", "//admin:pw@")
        if PYAV_MAJOR < 19:
            assert "SHA-256 logins, which need PyAV 19" in reason(url)
        else:
            assert len(first_frames(url)) == 3


def test_a_refusal_says_whether_the_password_or_the_path_is_wrong(mediamtx):
    assert "wrong username or password" in reason(mediamtx.url("private").replace("//", "//viewer:wrong@"))
    assert "wrong path" in reason(mediamtx.url("nothing"))
    with Site({"page": b"<html>Welcome to your camera</html>" * 99}) as site:
        assert "wrong path" in reason(site.url + "nothing")
        assert "not with video" in reason(site.url + "page")


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "rtmp", "http"])
def test_a_camera_that_is_absent_is_told_from_one_that_is_silent(scheme):
    assert "nothing answers on that port" in reason(f"{scheme}://127.0.0.1:{free_port()}/live")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/live"
        assert reason(url, stall_s=0.5) == "connected, but the camera has sent nothing for 0.5 s"


def test_a_host_that_accepts_no_connection_is_not_called_silent():
    # While a listener's queue is full, the kernel ignores further callers, as a camera without power would.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        assert "nothing answers at that address" in reason(f"rtsp://127.0.0.1:{full.getsockname()[1]}/", stall_s=0.5)


def test_a_cut_connection_is_reported_after_one_wait_not_two(rtsp_url, monkeypatch):
    timeouts = []

    class Counting:
        """A container that notes each read that runs out of time."""

        def __init__(self, container):
            self._container, self.streams, self.format = container, container.streams, container.format

        def demux(self):
            packets = self._container.demux()
            while True:
                asked_s = time.monotonic()
                try:
                    packet = next(packets, None)
                finally:
                    timeouts.append(time.monotonic() - asked_s >= 3)
                yield packet

    @contextmanager
    def counting(*arguments):
        with connect(*arguments) as container:
            yield Counting(container)

    monkeypatch.setattr("keenwatch.video.camera.connect", counting)
    with Relay(rtsp_url) as relay, reading(relay.url, stall_s=3) as frames:
        next(frames)
        relay.is_cut = True
        with pytest.raises(InputError, match="sent nothing for 3 s"):
            list(frames)
    assert sum(timeouts) == 1


@pytest.mark.parametrize("codec", ["h264", "mjpeg"])
def test_a_server_that_decodes_too_slowly_skips_ahead_and_says_so(codec, monkeypatch):
    monkeypatch.setattr(camera_decoder, "_FAR_BEHIND_S", 1.5)
    with HttpCamera(codec, interval_s=0.05) as camera, reading(camera.url) as frames:
        assert not any(frame.after_overload for frame in itertools.islice(frames, 10))
        slowly = (time.sleep(0.3) or frame for frame in itertools.islice(frames, 40))
        assert any(frame.after_overload for frame in slowly)
        assert next(frames).render(10**4).shape == (64, 64, 3) and camera.connections == 1


def test_frames_keep_their_pace_when_the_servers_clock_steps_back(monkeypatch):
    real_time = time.time
    with HttpCamera() as camera, reading(camera.url) as frames:
        before = next(frames)
        monkeypatch.setattr(time, "time", lambda: real_time() - 25)
        *_, after = itertools.islice(frames, 15)
        assert after.time_s - before.time_s > 0.5
        monkeypatch.setattr(time, "time", lambda: real_time() - 3600)
        with pytest.raises(InputError, match="the server's clock was set back by 3600 s"):
            next(frames)


def test_a_playlist_over_tls_is_followed_as_it_grows(mediamtx):
    with published(mediamtx.url("growing")), Relay(mediamtx.url("growing", "hls"), tls=True) as relay:
        assert len(first_frames(relay.url, 30)) == 30


@pytest.mark.parametrize("scheme", ["file://", "crypto+file://", "concat:"])
def test_a_playlist_over_tls_cannot_reach_a_local_file(tmp_path, scheme):
    files = {"live.m3u8": playlist(f"{scheme}{video(tmp_path / 'own.ts', [0])}")}
    with Site(files) as site, Relay(site.url + "live.m3u8", tls=True) as relay:
        assert "not with video" in reason(relay.url)


async def test_a_snapshot_camera_is_scored(host):
    with SnapshotCamera() as camera:
        await host.client.add_camera("door", camera.url + "snap.jpg")
        assert all(CALM - 0.5 < decision.score < CALM + 2.5 for decision in await host.scored(2))
