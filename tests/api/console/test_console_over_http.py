import html
import re
import time
from urllib.request import urlopen

import httpx
import numpy as np
import pytest
from browsing import console_of
from PIL import Image
from starlette.datastructures import Headers

from cameras import ALARMING, CALM, HttpCamera
from hosted import hosted
from keenwatch.api.console.options import OptionsForm
from keenwatch.api.console.ranges import ranged
from keenwatch.config.camera import Camera
from keenwatch.core.errors import InputError
from keenwatch.store import cameras, decisions, incidents, log
from keenwatch.store.streams import camera_stream
from keenwatch_client.v1 import keenwatch_pb2 as pb
from processes import free_port
from scripted import video

TOKEN = "the-token-of-this-test"
PAGE = {"Accept": "text/html"}


async def store_incident(host, name, camera="door", **fields):
    entry = log.new_update(camera_stream(camera), incident={"change": pb.IncidentUpdate.CHANGE_CLOSED})
    await host.system.store.write(incidents.record, entry, pb.Incident(id=name, **fields))


def listed(response):
    return re.findall(r'id="incident-(\w+)"', response.text)


async def test_every_route_needs_the_token_and_a_sign_in_holds_on_any_replica(tmp_path):
    async with (
        hosted(tmp_path / "data", token=TOKEN) as host,
        hosted(tmp_path / "other", token=TOKEN[::-1]) as other,
        console_of(host.system) as address,
        console_of(host.system) as replica,
        console_of(other.system) as stranger,
        httpx.AsyncClient(base_url=address, trust_env=False) as http,
    ):
        for path in ("/", "/metrics", "/incidents/a/clip.mp4", "/pictures?camera=a&width=9", f"/?token={TOKEN}"):
            assert (await http.get(path, headers={"Authorization": "Bearer wrong"})).status_code == 401
        for path in ("/cameras", "/recordings?name=a", "/incidents/a/mark"):
            assert (await http.post(path)).status_code == 401
        metrics = await http.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}", "Host": "watch.test"})
        assert metrics.headers["content-type"].startswith("text/plain; version=0.0.4") and "keenwatch_" in metrics.text

        assert 'action="/sign-in"' in (await http.get("/sign-in", headers=PAGE)).text
        assert (await http.post("/sign-in", data={"token": "wrong é"})).status_code == 403
        assert (await http.post("/sign-in", data={"token": "x" * 2**18})).status_code == 413
        cookie = (await http.post("/sign-in", data={"token": TOKEN})).headers["set-cookie"]
        assert "httponly" in cookie and TOKEN not in cookie
        assert [(await http.get(each)).status_code for each in (address, replica, stranger)] == [200, 200, 401]

        # Over plain HTTP to another machine, a browser names the page's origin and nothing more.
        for origin, code in (("http://elsewhere.test", 403), ("null", 403), (address, 303)):
            assert (await http.post("/sign-out", headers={"Origin": origin})).status_code == code
        assert 'action="/sign-in"' in (await http.get("/", headers=PAGE)).text


async def test_a_password_never_comes_back_and_survives_a_change_of_options(host, http):
    async def stored():
        return (await host.system.store.database.read(cameras.listed))["door"]

    with HttpCamera() as camera:
        form = {"name": "door", "url": f"{camera.url}?key=hunter2", "username": "admin", "password": "hunter2"}
        assert (await http.post("/cameras", data=form)).status_code == 303
        await host.client.update_camera("door", options=pb.StreamOptions(scores_only=True))
        before = await stored()
        answers = [
            await http.post("/cameras", data=form, headers=PAGE),
            await http.post("/cameras", data={"password": "hunter2"}, headers=PAGE),
            await http.post("/cameras/door/source", data=form | {"url": "rtsp://a:hunter/2@"}, headers=PAGE),
            await http.post("/cameras/door/options", data={"sensitivity": 9}),
            await http.post("/cameras/door/options", data={"sensitivity": 1}, follow_redirects=True),
            await http.get("/"),
        ]
        assert [answer.status_code for answer in answers] == [409, 400, 400, 400, 200, 200]
        assert not any(re.search("admin|hunter", answer.text) for answer in answers)
        after = await stored()
        assert (after.url, after.public.options) == (before.url, pb.StreamOptions(scores_only=True, sensitivity=1))

        await http.post("/cameras/door/source", data={"url": camera.url, "username": "new", "password": "p@ss"})
        assert "//new:p%40ss@" in (await stored()).url and (await stored()).public.options == after.public.options


async def test_pictures_come_together_and_no_larger_than_needed(host, http):
    with HttpCamera() as camera:
        await host.client.add_camera("door", camera.url)
        await host.scored()
        for width, size in ((16, (16, 16)), (20, (32, 32)), (500, (64, 64))):
            found = (await http.get("/pictures", params={"camera": ["door", "gone"], "width": width})).json()
            assert {name: Image.open(urlopen(each["source"])).size for name, each in found.items()} == {"door": size}


async def test_the_feed_filters_pages_and_is_unchanged_until_the_log_moves(host, http):
    for index in range(27):
        await store_incident(host, f"n{index}", verdict=pb.Incident.VERDICT_CONFIRMED, description="A fall & more")
    await store_incident(host, "gate", camera="gate", verdict=pb.Incident.VERDICT_DISMISSED, tags=["fire"])

    first = await http.get("/incidents", params={"text": "FALL &"})
    older = await http.get(html.unescape(re.search(r'rel="next" href="(.+?)"', first.text)[1]))
    assert listed(first) + listed(older) == [f"n{index}" for index in reversed(range(27))]
    assert 'rel="next"' not in older.text

    unchanged = {"If-None-Match": first.headers["etag"]}
    assert (await http.get(first.url, headers=unchanged)).status_code == 304
    await http.post("/incidents/n3/mark", data={"false_alarm": True})
    assert (await http.get(first.url, headers=unchanged)).status_code == 200

    for query, found in {
        "stream=gate": ["gate"],
        "status=dismissed": ["gate"],
        "status=false-alarm": ["n3"],
        "status=open": [],
        "until_s=1": [],
        "since_s=1&text=fire": ["gate"],
    }.items():
        assert listed(await http.get(f"/incidents?{query}")) == found
    for query in ("status=odd", "page_token=odd", "since_s=nan"):
        assert (await http.get(f"/incidents?{query}")).status_code == 400


async def test_what_is_missing_is_said_plainly(host, http):
    await store_incident(host, "bare", verdict=pb.Incident.VERDICT_UNREVIEWED, start_s=-5, end_s=1e300)
    page = await http.get("/incidents/bare")
    assert all(text in page.text for text in ("No clip has been saved", "has no description", "no longer kept"))
    for path, message in {
        "/incidents/bare/clip.mp4": "The incident has no clip yet.",
        "/incidents/bare/snapshots/..%2Fkeenwatch.db": "The snapshot is no longer kept.",
        "/incidents/other": "There is no such incident.",
        "/cameras/door": "There is no camera named door.",
        "/elsewhere": "There is no such page.",
    }.items():
        response = await http.get(path)
        assert (response.status_code, response.text) == (404, message)


async def test_an_upload_is_listed_at_once_and_is_held_to_the_limit(tmp_path, hosting):
    recording = video(tmp_path / "yard.mp4", [CALM, CALM, CALM, ALARMING]).read_bytes()
    async with (
        hosting(quick=False, max_upload_bytes=len(recording), clips={"before_s": 1}) as host,
        console_of(host.system) as address,
        httpx.AsyncClient(base_url=address, trust_env=False, timeout=None) as http,
    ):
        assert (await http.post("/recordings?name=in/yard.mp4", content=recording)).status_code == 202
        assert "in/yard.mp4" in (await http.get("/recordings")).text
        response = await http.post("/recordings?name=yard.mp4", content=recording + b"x")
        assert response.status_code == 413 and "upload limit" in response.text

        (saved,) = await host.logged(change="clip_saved")
        feed, page = [(await http.get(path)).text for path in ("/incidents", f"/incidents/{saved['id']}")]
        assert "recording, at 0:06.0" in feed and '<optgroup label="Recordings">' in feed
        assert 'download="yard at 0m06s.mp4"' in page and "Outside this clip" in page


async def test_mistakes_are_told_in_the_forms_own_words(host, http):
    await host.client.add_camera("door", f"rtsp://127.0.0.1:{free_port()}/")
    rule, region = {"rule_text": "a dog"}, {"left": 50, "top": 0, "right": 10, "bottom": 10}
    for path, form, message in [
        ("options", region, "Region 1: a region must lie inside the picture, with its left before its right"),
        ("options", {"rule_text": [f"rule a{n}" for n in range(17)]}, "Rules: there can be at most 16."),
        ("options", rule | {"rule_sensitivity": 9}, "Rule “a_dog”, sensitivity: it can be at most 3."),
        ("options", rule | {"rule_for_s": "long"}, "Seconds: expected a number."),
        ("options", {"zone_name": "z", "zone_corners": "1,1 500,1 9,9"}, "Zone “z”: its corners must lie inside"),
        ("source", {"url": "rtsp://camera.invalid:99999/a"}, "the port after its host must be a number"),
    ]:
        assert message in (await http.post(f"/cameras/door/{path}", data=form)).text
    assert (await http.get("/sign-in")).headers["location"] == "/"
    assert "takes a form" in (await http.get("/cameras/door/remove")).text


async def test_words_are_found_however_they_are_typed_and_removed_cameras_can_be_chosen(host, http):
    await store_incident(host, "a", camera="gone", description="A fight in the Café, by the red door.")
    await store_incident(host, "b", description="The door is red.")
    for text, found in {"cafe": "a", "CAFÉ,": "a", '"red door"': "a", "“door is” red": "b", "red, door.": "ba"}.items():
        assert listed(await http.get("/incidents", params={"text": text})) == [*found]
    assert re.search(r'label="Removed cameras">.*value="gone"', (await http.get("/incidents")).text, re.DOTALL)


async def test_a_state_that_needs_it_is_explained_and_windows_without_scores_are_named(host, http):
    with HttpCamera(draw=lambda _: np.zeros((64, 64, 3), np.uint8)) as camera:
        await host.client.add_camera("door", camera.url)
        await host.camera("covered")
        dropped = pb.Decision(start_s=time.time() + 50, end_s=time.time() + 52, status=pb.Decision.STATUS_DROPPED)
        await host.system.store.write(decisions.add, camera_stream("door"), dropped)
        wall, page = [(await http.get(path)).text for path in ("/", "/cameras/door")]
    assert "The lens may be covered" in wall and "The lens may be covered" in page
    assert "Not scored: the server was too busy" in page


@pytest.mark.parametrize(
    ("headers", "code", "body", "part"),
    [
        ({"range": "bytes=2-4"}, 206, b"234", "bytes 2-4/10"),
        ({"range": "bytes=0-0"}, 206, b"0", "bytes 0-0/10"),
        ({"range": "bytes=7-"}, 206, b"789", "bytes 7-9/10"),
        ({"range": "bytes=8-99"}, 206, b"89", "bytes 8-9/10"),
        ({"range": "bytes=-2"}, 206, b"89", "bytes 8-9/10"),
        ({"range": "bytes=10-"}, 416, b"", "bytes */10"),
        ({"range": "bytes=0-1,4-5"}, 200, b"0123456789", None),
        ({"range": "bytes=2-4", "if-range": '"the first clip"'}, 200, b"0123456789", None),
    ],
)
def test_ranges(headers, code, body, part):
    response = ranged(Headers(headers), b"0123456789", "video/mp4")
    assert (response.status_code, response.body, response.headers.get("content-range")) == (code, body, part)


def test_rules_get_names_of_their_own_and_untouched_fields_follow_the_config():
    texts = ["A dog barks", "a dog barks!", "fire", "猫", " ", "Named"]
    form = OptionsForm(sensitivity=0.5, rule_text=texts, rule_name=["", "", "", "", "", "rule_1"])
    options = form.options(Camera(sensitivity=0.5))
    assert [rule.name for rule in options.rules] == ["a_dog_barks", "a_dog_barks_1", "fire", "rule", "rule_1"]
    assert [field.name for field, _ in options.ListFields()] == ["rules"]
    with pytest.raises(InputError, match="two rules are named same"):
        OptionsForm(rule_text=["one", "two"], rule_name=["same", "same"]).options(Camera())
