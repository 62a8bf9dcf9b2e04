import asyncio
import io
import threading

import grpc
import numpy as np
import pytest
import trustme
from PIL import Image

from cameras import HttpCamera
from hosted import hosted, refusal
from keenwatch.config.settings import Live, load_settings
from keenwatch.coordinator.data_folder import prepared
from keenwatch.core import limits
from keenwatch.core.errors import InputError
from keenwatch.serving.ports import PublicPorts
from keenwatch.video.camera import read_camera
from keenwatch_client import AsyncClient, Frame
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import Site
from scripted import picture, video

TOKEN = "a-token-of-the-tests"
NOWHERE = "rtsp://127.0.0.1:1/"


async def test_every_call_needs_the_token(tmp_path):
    service = pb.DESCRIPTOR.services_by_name["KeenwatchService"]
    async with hosted(tmp_path, token=TOKEN) as host, grpc.aio.insecure_channel(host.address) as channel:
        for method in service.methods:
            for metadata in ([], [("authorization", f"Bearer {TOKEN}x")], [("authorization", TOKEN)]):
                call = channel.stream_stream(f"/{service.full_name}/{method.name}")(metadata=metadata)
                assert await call.code() == grpc.StatusCode.UNAUTHENTICATED, method.name
        assert await host.client.cameras() == []


async def test_with_tls_a_plain_or_untrusting_client_gets_nowhere(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    async with hosted(tmp_path, tls={"certificate": pem, "key": pem}, server_ca=ca) as host:
        assert (await host.client.info()).model == "scripted"
        for address in (host.address, f"tls://{host.address}"):
            async with AsyncClient(address) as client:
                assert (await refusal(client.info()))[0] == "UNAVAILABLE"
    with pytest.raises(InputError, match="tls: not a PEM certificate"):
        PublicPorts.of(load_settings(tls={"certificate": pem, "key": ca}))


def test_the_default_is_loopback_and_anywhere_else_needs_a_token():
    assert PublicPorts.of(load_settings()).address == "127.0.0.1:50051"
    for host in ("0.0.0.0", "::"):
        with pytest.raises(InputError, match="needs a token"):
            PublicPorts.of(load_settings(host=host))
        assert PublicPorts.of(load_settings(host=host, token=TOKEN)).interceptors
    with pytest.raises(InputError, match="token: expected 16"):
        load_settings(token="short")


def test_two_servers_cannot_share_a_data_folder(tmp_path):
    with prepared(load_settings(data=tmp_path)), pytest.raises(InputError, match="another server"):
        prepared(load_settings(data=tmp_path)).__enter__()


async def test_only_camera_protocols_are_sources(host, tmp_path):
    path = video(tmp_path / "own.ts", [3])
    prefixes = ["", "file:", "file://", "FILE://", "concat:", "subfile,,start,0,end,0,,:", "crypto:", "cache:file:"]
    others = ["pipe:0", "fd:", "data:video/mp2t;base64,AAAA", "tcp://127.0.0.1:1?listen", "udp://127.0.0.1:1", ""]
    tricks = [f"hls+file://{path}", f"unix://{tmp_path}/socket", f" {NOWHERE}", f"{NOWHERE} a=1", f"{NOWHERE}\r\nA: b"]
    await host.client.add_camera("door", NOWHERE)
    for url in [*(f"{prefix}{path}" for prefix in prefixes), *others, *tricks, "rtsp:///live"]:
        assert (await refusal(host.client.add_camera("gate", url)))[0] == "INVALID_ARGUMENT", url
        if url:  # In a change, an empty one keeps the camera's own.
            change = host.client.update_camera("door", source=pb.CameraSource(url=url))
            assert (await refusal(change))[0] == "INVALID_ARGUMENT", url


def playlist(entry):
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:2,\n{entry}\n#EXT-X-ENDLIST\n".encode()


def test_a_cameras_playlist_or_redirect_cannot_reach_a_local_file(tmp_path):
    path = video(tmp_path / "own.ts", [3])
    lures = {
        "file.m3u8": playlist(f"file://{path}"),
        "concat.m3u8": playlist(f"concat:{path}"),
        "crypto.m3u8": playlist(f"crypto+file://{path}"),
        "script": f"ffconcat version 1.0\nfile 'file://{path}'\n".encode(),
        "redirect": f"file://{path}",
    }
    with Site({**lures, "served.m3u8": playlist("served.ts"), "served.ts": path.read_bytes()}) as site:
        assert next(read_camera(site.url + "served.m3u8", Live(), threading.Event()))
        for name in lures:
            with pytest.raises(InputError):
                next(read_camera(site.url + name, Live(), threading.Event()))


async def test_a_playlist_in_an_upload_opens_neither_a_file_nor_an_address(host, tmp_path):
    path = video(tmp_path / "own.ts", [3])
    with HttpCamera("h264") as camera:
        lures = {
            "file.m3u8": playlist(path),
            "disguised.mp4": playlist(f"file://{path}"),
            "address.m3u8": playlist(camera.url + "live.ts"),
            "script.ffconcat": b"ffconcat version 1.0\nfile ../../own.ts\n",
        }
        for name, content in lures.items():
            (tmp_path / name).write_bytes(content)
            assert (await refusal(host.client.analyze(tmp_path / name)))[0] == "INVALID_ARGUMENT", name
        assert camera.connections == 0


@pytest.mark.parametrize("name", ["../up", "a/b", "a+", "#", "..", "a b", "a\n", "a\0", "$SYS", "-a", ""])
async def test_a_name_that_could_leave_its_folder_or_topic_is_refused(host, name):
    assert (await refusal(host.client.add_camera(name, NOWHERE)))[0] == "INVALID_ARGUMENT"
    with pytest.raises(InputError, match="a camera's name"):
        load_settings(cameras={name: {"url": NOWHERE}}).camera_urls()


async def test_a_streams_name_never_reaches_a_path(tmp_path):
    async with hosted(tmp_path / "a" / "data", quick=False) as host:
        await host.client.analyze(video(tmp_path / "own.mp4", [3]), stream="../../escaped.mp4")
        assert await host.logged(stream="../../escaped.mp4", change="clip_saved")
    assert not list(tmp_path.rglob("*escaped*"))


def test_a_config_error_never_repeats_a_password(tmp_path):
    for line in ("password: @hunter2", "password: [hunter2]", "url: rtsp://a:hunter2/@127.0.0.1", "pasword: hunter2"):
        (tmp_path / "config.yaml").write_text(f"cameras:\n  door:\n    {line}\n")
        with pytest.raises(InputError) as caught:
            load_settings(tmp_path / "config.yaml").camera_urls()
        assert "hunter2" not in str(caught.value)
    assert "hunter2" not in repr(load_settings(cameras={"door": {"url": "rtsp://a:hunter2@b", "password": "hunter2"}}))


async def test_input_past_each_limit_is_refused(tmp_path):
    async def held_open():
        yield Frame(0, picture(0))
        yield Frame(5, picture(0))
        await asyncio.Event().wait()

    def rules(count, length=1):
        return [pb.Rule(name=f"r{index}", text="x" * length) for index in range(count)]

    Image.new("RGB", (limits.MAX_FRAME_SIDE + 1, 8)).save(wide := io.BytesIO(), "JPEG")
    (tmp_path / "large.mp4").write_bytes(bytes(1001))
    async with hosted(tmp_path / "data", max_cameras=1, max_streams=1, max_watchers=1, max_upload_bytes=1000) as host:
        client = host.client

        async def is_past_the_limit(call, words):
            code, details = await refusal(call)
            assert code == "RESOURCE_EXHAUSTED" and words in details, (code, details)

        await is_past_the_limit(client.add_camera("a" * 65, NOWHERE), "64 characters")
        await is_past_the_limit(client.add_camera("a", NOWHERE + "x" * limits.MAX_URL), "2048 characters")
        await is_past_the_limit(client.add_camera("a", NOWHERE, rules=rules(1, limits.MAX_TEXT + 1)), "300")
        await is_past_the_limit(client.add_camera("a", NOWHERE, rules=rules(limits.MAX_RULES + 1)), "16")
        await is_past_the_limit(client.add_camera("a", NOWHERE, ignore=[pb.Region(x2=1, y2=1)] * 33), "32")
        await is_past_the_limit(client.incidents(page_size=limits.MAX_PAGE + 1), "1000")
        await is_past_the_limit(client.analyze(tmp_path / "large.mp4"), "1000 bytes")
        await is_past_the_limit(client.frame_events("a", [Frame(0, wide.getvalue())]), "8192 pixels")
        await is_past_the_limit(client.frame_events("a" * 1025, []), "1024 characters")

        await client.add_camera("a", NOWHERE, rules=rules(limits.MAX_RULES, limits.MAX_TEXT))
        await anext(watching := client.watch(0))
        await anext(streaming := client.frame_events("a", held_open()))
        await is_past_the_limit(client.add_camera("b", NOWHERE), "1 cameras")
        await is_past_the_limit(client.watch(0), "1 watchers")
        await is_past_the_limit(client.frame_events("b", []), "1 streams")
        await watching.aclose()
        await streaming.aclose()


async def test_a_camera_whose_frames_are_past_the_limit_is_offline_and_says_why(host):
    with HttpCamera(size=(limits.MAX_FRAME_SIDE + 8, 8), draw=lambda _: np.zeros((8, 8, 3), np.uint8)) as camera:
        await host.client.add_camera("door", camera.url)
        assert await host.camera("offline", detail="past the limit of 8192 pixels")


async def test_a_refusal_keeps_its_reason_though_the_client_is_still_writing(tmp_path):
    (tmp_path / "large.mp4").write_bytes(bytes(2**23))
    async with hosted(tmp_path / "data", max_upload_bytes=1000) as host:
        for _ in range(40):
            calls = (host.client.analyze(tmp_path / "large.mp4"), host.client.frame_events("a" * 1025, []))
            assert [code for code, _ in await asyncio.gather(*map(refusal, calls))] == ["RESOURCE_EXHAUSTED"] * 2
