import asyncio
from urllib.parse import urlencode

import pytest
from browsing import PHONE, REBOUND, add_camera, console_of, until, visiting
from playwright.async_api import expect

from cameras import ALARMING, CALM, HttpCamera
from hosted import eventually
from keenwatch.core.errors import StoreError
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import Site
from scripted import ScriptedEngine, video

MARKUP = "\"'><img id=planted src=x><b id=planted>&amp;"


async def regions(host):
    (camera,) = await host.client.cameras()
    return [pytest.approx((r.x1, r.y1, r.x2, r.y2), abs=0.01) for r in camera.options.ignore]


async def save(page):
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_text("Saved.")).to_be_visible()


async def points_on_picture(page, *shares):
    picture = page.get_by_alt_text("The latest picture")
    await until(picture, "image => image.naturalWidth && image.width === image.height")
    box = await picture.bounding_box()
    return [{"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in shares]


async def test_a_camera_is_tuned_by_mouse_and_by_touch_and_then_removed(host, browser, address, page):
    with HttpCamera() as camera:
        await page.goto("/add-camera")
        await add_camera(page, "door", "file:///video.mp4")
        await expect(page.locator("output")).to_contain_text("A camera's URL starts with one of rtsp://")
        await expect(page.get_by_label("Name").first).to_have_value("door")
        await add_camera(page, "door", camera.url)

        start, end = await points_on_picture(page, (0.5, 0.4), (0.1, 0.2))
        await page.mouse.move(**start)
        await page.mouse.down()
        await page.mouse.move(**end)
        await page.mouse.up()
        await page.get_by_role("button", name="Add a rule").press("Enter")
        await page.keyboard.type("Someone climbs the fence")
        await page.get_by_role("slider").press("ArrowRight")
        await save(page)
        (stored,) = await host.client.cameras()
        assert [(r.name, r.text) for r in stored.options.rules] == [
            ("someone_climbs_the_fence", "Someone climbs the fence")
        ]
        assert (stored.options.sensitivity, await regions(host)) == (0.05, [(0.1, 0.2, 0.5, 0.4)])

        async with visiting(browser, address, **PHONE) as phone:
            await phone.goto("/cameras/door")
            await phone.get_by_label("Remove this region").tap()
            await phone.get_by_role("button", name="Draw a region").tap()
            start, end = await points_on_picture(phone, (0.2, 0.3), (0.8, 0.9))
            touch = await phone.context.new_cdp_session(phone)
            for kind, points in (("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])):
                await touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            await save(phone)
            assert await regions(host) == [(0.2, 0.3, 0.8, 0.9)]
            assert (await host.client.cameras())[0].options.rules == stored.options.rules

        page.on("dialog", lambda dialog: dialog.accept())
        await page.get_by_role("button", name="Remove this camera").click()
        await expect(page.get_by_text("No cameras yet")).to_be_visible()


async def test_markup_shows_as_text_and_every_page_fits_a_phone(tmp_path, hosting, browser):
    engine = ScriptedEngine(reply=lambda prompt: f"See {MARKUP}.")
    recording = video(tmp_path / f"{MARKUP}.mp4", [CALM, ALARMING])
    async with (
        hosting(engine) as host,
        console_of(host.system) as address,
        visiting(browser, address, **PHONE) as page,
    ):

        async def assert_plain(*texts):
            for text in texts:
                await expect(page.locator("main")).to_contain_text(text)
            assert await page.locator("#planted").count() == 0
            assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

        await page.goto("/add-camera")
        await add_camera(page, MARKUP, address)
        await assert_plain("A camera's name is letters, digits")

        await page.goto("/recordings")
        await page.get_by_text("Rules and sensitivity").click()
        await page.get_by_role("button", name="Add a rule").click()
        await page.keyboard.type(f"Rule {MARKUP}")
        await page.get_by_label("Choose video files").set_input_files(recording)
        shown = (f"{MARKUP}.mp4", f"Rule {MARKUP}", f"See {MARKUP}")  # The rule is its incident's tag as well.
        await expect(page.locator("#recordings")).to_contain_text("Abnormal")
        await page.locator("#recordings h2 a").click()
        await assert_plain(*shown)
        (stored,) = [stored async for stored in host.client.incidents() if stored.incident.rule]
        for path in ("/", f"/incidents/{stored.incident.id}", "/incidents"):
            await page.goto(path)
            await assert_plain(*shown)

        await page.goto(f"/search?{urlencode({'words': MARKUP + 'a'})}")
        await assert_plain(f"{MARKUP}.mp4")
        await page.goto("/incidents")
        await page.get_by_label("Search").fill(f"no {MARKUP}")
        await assert_plain("Nothing matches")
        await page.reload()
        await expect(page.get_by_label("Search")).to_have_value(f"no {MARKUP}")
        await assert_plain()

        with HttpCamera() as camera:
            await host.client.add_camera("door", camera.url, context=MARKUP, rules=[{"name": "own", "text": MARKUP}])
            await page.goto("/cameras/door")
            await expect(page.get_by_label("Rule", exact=True)).to_have_value(MARKUP)
            await expect(page.get_by_label("About the place")).to_have_value(MARKUP)
            await assert_plain(MARKUP)


async def test_another_site_can_link_to_the_console_and_do_nothing_else(host, browser, address):
    with HttpCamera(level=ALARMING) as camera:
        await host.client.add_camera("door", camera.url)
        (opened,) = await host.logged(change="opened")
        snapshot = f"{address}/incidents/{opened['id']}/snapshots/{opened['snapshots'][0]['address']}"
        remove = f"{address}/cameras/door/remove"
        html = f"""<!doctype html><a href="{address}/">Link</a><iframe src="{address}/"></iframe>
            <img src="{snapshot}"><form method="post" action="{remove}"><button></button></form>"""
        with Site({"": html.encode()}) as site:
            page = await browser.new_page()
            # Another port is the same site to a browser, and another name is not.
            for origin in (site.url, site.url.replace("127.0.0.1", REBOUND)):
                await page.goto(origin)
                assert await page.locator("img").evaluate("image => image.naturalWidth") == 0
                assert "door" not in await page.frames[1].content()
                read = "url => fetch(url).then(response => response.text(), () => 'refused')"
                assert await page.evaluate(read, address) == "refused"
                await page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", remove)
                await page.get_by_role("button").click()
                await expect(page.get_by_text("no requests from other sites")).to_be_visible()
            await page.goto(site.url)
            await page.get_by_role("link").click()
            await until(page.locator(".incidents img").last, "image => image.naturalWidth")

        rebound = await page.goto(address.replace("127.0.0.1", REBOUND))
        assert rebound.status == 403
        post = "fetch('/cameras/door/remove', {method: 'POST'}).then(response => response.status)"
        assert await page.evaluate(post) == 403
        assert len(await host.client.cameras()) == 1


async def test_an_upload_shows_its_progress_and_the_open_feed_gets_its_incident(tmp_path, hosting, browser):
    engine, recording = ScriptedEngine(), video(tmp_path / "yard.mp4", [ALARMING, CALM])
    (tmp_path / "notes.mp4").write_text("not a video")
    (tmp_path / "large.mp4").write_bytes(bytes(2**20 + 1))
    encode, may_finish = engine.encode, asyncio.Event()

    async def encode_the_first_half(image, priority):
        if image[..., 0].mean() < 128:
            await may_finish.wait()
        return await encode(image, priority)

    engine.encode = encode_the_first_half
    async with (
        hosting(engine, max_upload_bytes=2**20) as host,
        console_of(host.system) as address,
        visiting(browser, address) as page,
        visiting(browser, address) as feed,
    ):
        await feed.goto("/incidents?status=open")
        await feed.get_by_label("Search").focus()
        await page.goto("/recordings")
        chooser = page.get_by_label("Choose video files")
        await chooser.set_input_files([tmp_path / "notes.mp4", tmp_path / "large.mp4", recording])
        for text in ("Not a video file", "past the upload limit of 1.0 MiB", "Analysing: 50%"):
            await expect(page.get_by_text(text)).to_be_visible()
        await expect(feed.locator(".incidents a")).to_contain_text("yard.mp4")
        await expect(feed.get_by_label("Search")).to_be_focused()

        await page.get_by_role("button", name="Cancel").click()
        await host.logged(change="closed", interrupted=True)
        await expect(page.get_by_text("The analysis was cancelled.")).to_be_visible()
        may_finish.set()
        await eventually(lambda: not any((tmp_path / "data/uploads").iterdir()))


async def test_pages_say_when_the_store_is_away_and_come_back_by_themselves(host, browser, address, page, monkeypatch):
    async def away(*_):
        raise StoreError("the database cannot be used: it is away")

    await page.goto("/")
    async with visiting(browser, address) as late:
        with monkeypatch.context() as patch:
            patch.setattr(host.system.store.database, "read", away)
            assert (await late.goto("/incidents")).status == 503
            await expect(late.get_by_role("heading")).to_have_text("Storage is unavailable")
            await expect(page.get_by_role("alert")).to_contain_text("it is away. This page is out of date.")
        await expect(late.get_by_text("No incidents")).to_be_visible()
        await expect(page.locator("#connection")).to_be_empty()


async def test_a_zone_is_drawn_and_a_rule_shows_its_score_while_it_is_written(host, page):
    with HttpCamera(level=-2) as camera:
        await host.client.add_camera("door", camera.url)
        await page.goto("/cameras/door")
        await page.get_by_role("button", name="Draw a zone").click()
        for point in await points_on_picture(page, (0.1, 0.5), (0.6, 0.5), (0.6, 0.9), (0.1, 0.5)):
            await page.mouse.click(**point)
        await page.keyboard.type("drive")
        await expect(page.locator(".zones-drawn polygon")).to_have_count(1)

        await page.get_by_role("button", name="Add a rule").click()
        await page.keyboard.type("someone climbs the fence")
        await expect(page.locator(".tried")).to_contain_text("would not alarm")
        camera.scene.level = 2
        await expect(page.locator(".tried")).to_contain_text(", would alarm")
        await page.get_by_label("Object", exact=True).fill("unicorn")
        await expect(page.locator(".tried.problem")).to_contain_text("unicorn")
        await page.get_by_label("Object", exact=True).fill("")

        await page.locator("[name=rule_zone]").select_option("drive")
        await page.get_by_text("When, how long").click()
        for label, value in {"During": "Mon-Fri 18:00-07:00", "For at least": "12", "Name in alerts": "down"}.items():
            await page.get_by_label(label).fill(value)
        await save(page)
        saved = (await host.client.cameras())[0].options
        await page.reload()
        await save(page)
        assert (await host.client.cameras())[0].options == saved
    ((zone,), (rule,)) = saved.zones, saved.rules
    assert [x for point in zone.corners for x in (point.x, point.y)] == pytest.approx(
        [0.1, 0.5, 0.6, 0.5, 0.6, 0.9], abs=0.01
    )
    assert rule == pb.Rule(
        name="down", text="someone climbs the fence", zone="drive", during="Mon-Fri 18:00-07:00", for_s=12
    )
    assert zone.name == "drive" and not saved.ignore
