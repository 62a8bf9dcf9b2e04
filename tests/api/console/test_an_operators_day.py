"""What an operator sees must be true, and what they do must not be lost."""

import asyncio
import re
from datetime import UTC, datetime

from browsing import PHONE, console_of, until, visiting
from playwright.async_api import expect

from cameras import ALARMING, CALM, HttpCamera, Relay
from hosted import eventually
from keenwatch.store import cameras, incidents, log
from keenwatch.store.streams import camera_stream
from keenwatch_client.v1 import keenwatch_pb2 as pb
from processes import free_port
from scripted import ScriptedEngine, video

OLD = re.compile(r"Not live: \d+ s old")


def nowhere():
    return f"rtsp://127.0.0.1:{free_port()}/live"


async def store_incident(host, name, when=None):
    entry = log.new_update(camera_stream("door"), incident={"change": pb.IncidentUpdate.CHANGE_CLOSED})
    stored = pb.StoredIncident(stream=entry.stream, incident=pb.Incident(id=name, description=name))
    await host.system.store.write(incidents.record, entry, stored.incident)
    if when:
        stored.stored_s = when.replace(tzinfo=UTC).timestamp()
        await host.system.store.write(incidents._save, stored, None)


async def save(page, outcome="Saved."):
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_text(outcome)).to_be_visible()


async def test_a_picture_goes_grey_when_its_connection_is_cut_in_silence_or_its_request_hangs(
    host, browser, address, page
):
    with HttpCamera() as camera, Relay(camera.url) as relay:
        await host.client.add_camera("door", relay.url)
        await host.camera("online")
        async with visiting(browser, address) as own:
            await asyncio.gather(page.goto("/"), own.goto("/cameras/door"))
            for each in (page, own):
                await until(each.locator("img[data-camera]"), "image => image.naturalWidth && !image.className")
            await own.route("**/pictures?*", lambda route: None)
            await expect(own.get_by_text(OLD)).to_be_visible()
            await expect(page.get_by_text("Online", exact=True)).to_be_visible()

        relay.is_cut = True
        await expect(page.get_by_text(OLD)).to_be_visible()
        await expect(page.locator("img[data-camera]")).to_have_css("filter", re.compile("grayscale"))
        await expect(page.get_by_text("Online", exact=True)).to_be_hidden()
        assert (await host.client.cameras())[0].state == pb.Camera.STATE_ONLINE  # The server has yet to give up.
        relay.is_cut = False
        await expect(page.get_by_text(OLD)).to_be_hidden()


async def test_a_save_undoes_nobodys_work_and_a_rule_is_named_by_its_present_words(host, browser, address, page):
    async def stored():
        options = (await host.client.cameras())[0].options
        return len(options.ignore), [rule.name for rule in options.rules], options.sensitivity

    await host.client.add_camera("door", nowhere())
    async with visiting(browser, address) as other:
        await asyncio.gather(page.goto("/cameras/door"), other.goto("/cameras/door"))
        await page.get_by_role("button", name="Type one in").click()
        await page.get_by_role("button", name="Add a rule").click()
        await page.keyboard.type("a dog barks")
        await save(page)
        await other.get_by_role("slider").press("ArrowRight")
        await save(other, "someone else has changed this camera")
        assert await stored() == (1, ["a_dog_barks"], 0)

        warnings = []
        other.on("dialog", lambda dialog: warnings.append(dialog.type) or dialog.accept())
        await other.reload()
        assert warnings == ["beforeunload"]
        await other.get_by_label("Rule", exact=True).fill("a cat sleeps")
        await save(other)
        await other.get_by_role("slider").press("ArrowRight")
        await save(other)
        assert await stored() == (1, ["a_cat_sleeps"], 0.05)


async def test_a_blank_field_keeps_its_value_and_a_password_stays_with_its_host(host, page):
    first, second = (f"127.0.0.1:{free_port()}" for _ in range(2))
    await host.client.add_camera("door", f"rtsp://{first}/a", username="guard", password="old")

    async def change(**fields):
        await page.goto("/cameras/door")
        await page.get_by_text("Change the address or password").click()
        for name, value in fields.items():
            await (
                page.get_by_label("It needs no login").check() if value is True else page.fill(f"[name={name}]", value)
            )
        async with page.expect_response("**/source"):
            await page.get_by_role("button", name="Change the source").click()
        return (await host.system.store.database.read(cameras.listed))["door"].url

    async def changed(**fields):
        async with page.expect_event("load", lambda _: loads.append(1) or len(loads) % 2 == 0):
            return await change(**fields)

    loads = []
    assert await changed(url=f"rtsp://{first}/b") == f"rtsp://guard:old@{first}/b"
    assert await changed(password="new") == f"rtsp://guard:new@{first}/b"
    assert await change(url=f"rtsp://{second}/b") == f"rtsp://guard:new@{first}/b"
    await expect(page.get_by_text("type the password again")).to_be_visible()
    assert await changed(url=f"rtsp://{second}/b", password="typed") == f"rtsp://guard:typed@{second}/b"
    assert await changed(url=f"rtsp://{first}/c", forget_login=True) == f"rtsp://{first}/c"


async def test_recordings_go_on_without_their_page_and_stay_listed(tmp_path, hosting, browser):
    engine = ScriptedEngine()
    engine.may_generate.clear()
    files = [video(tmp_path / f"{name}.mp4", [CALM, level]) for name, level in zip("abc", (3, -3, 3), strict=True)]
    async with hosting(engine) as host, console_of(host.system) as address:
        async with visiting(browser, address) as page:
            await page.goto("/recordings")
            await page.get_by_label("Choose video files").set_input_files(files)
            await expect(page.locator("#recordings section")).to_have_count(3)
        engine.may_generate.set()
        async with visiting(browser, address) as page:
            await page.goto("/recordings")
            await expect(page.locator("#recordings .pill")).to_have_text(["Abnormal", "Normal", "Abnormal"])
            await page.get_by_role("link", name="a.mp4").click()
            await expect(page.locator(".incidents a")).to_have_count(1)
            await page.go_back()
            await page.get_by_role("link", name="b.mp4").click()
            await expect(page.get_by_text("No incident.")).to_be_visible()
            page.on("dialog", lambda dialog: dialog.accept())
            await page.get_by_role("button", name="Erase this recording").click()
            await expect(page.locator("#recordings h2")).to_have_text(["c.mp4", "a.mp4"])


async def test_a_file_that_is_chosen_before_the_pages_script_has_come_is_uploaded(tmp_path, browser, address):
    is_chosen = asyncio.Event()

    async def hold_back(route):
        await is_chosen.wait()
        await route.continue_()

    async with visiting(browser, address) as page:
        await page.route("**/uploads.js", hold_back)
        await page.goto("/recordings", wait_until="commit")
        await page.locator("[type=file]").set_input_files(video(tmp_path / "early.mp4", [CALM]))
        is_chosen.set()
        await expect(page.locator("#recordings h2")).to_have_text(["early.mp4"])


async def test_a_date_needs_no_time_and_a_minute_counts_whole(host, browser, address):
    for name, when in {"a": (3, 23, 59), "b": (4, 10, 30), "c": (4, 10, 31), "d": (5, 0, 0)}.items():
        await store_incident(host, name, datetime(2026, 3, *when, 59, 700_000))
    async with visiting(browser, address, timezone_id="UTC", locale="en-GB") as page:
        rows = page.locator(".incidents .description")
        await page.clock.set_fixed_time(datetime(2027, 1, 1))
        await page.goto("/incidents")
        await expect(page.locator("#incident-b time")).to_have_text("4 Mar 2026, 10:30")
        await page.get_by_label("From date").fill("2026-03-04")
        await page.get_by_label("To date").fill("2026-03-04")
        await expect(rows).to_have_text(["c", "b"])
        await page.get_by_label("To time").fill("10:30")
        await expect(rows).to_have_text(["b"])
        await page.reload()
        await expect(page.get_by_label("To time")).to_have_value("10:30")


async def test_marks_are_quick_by_keyboard_and_a_second_click_undoes_none(host, page):
    async def marks(*expected):
        found = [(s.false_alarm, s.real) async for s in host.client.incidents()]
        return found == [(mark == "false", mark == "real") for mark in expected]

    for name in "abc":
        await store_incident(host, name)
    await page.goto("/incidents?status=new")
    await page.keyboard.type("jrf")
    await expect(page.locator(".incidents .description")).to_have_text(["a"])
    assert await marks("real", "false", "")
    await page.keyboard.type("u")
    await expect(page.locator("#incident-b a")).to_be_focused()
    assert await marks("real", "", "")

    await page.keyboard.press("Enter")
    button = page.get_by_role("button", name="Mark as a false alarm")
    await button.click()
    await expect(button).to_have_attribute("aria-pressed", "true")
    async with page.expect_response("**/mark"):
        await page.mouse.down()
        await page.mouse.up()
    assert await marks("real", "false", "")
    await page.get_by_role("button", name="Undo the mark").click()
    await eventually(lambda: marks("real", "", ""))


async def test_a_cameras_page_shows_its_own_present_and_a_phone_shows_whole_names(host, browser, address, page):
    with HttpCamera(level=ALARMING) as camera:
        await host.client.add_camera("door", camera.url)
        await page.set_viewport_size({"width": 1280, "height": 400})
        await page.route("**/pictures?*", lambda route: route.abort())
        await page.goto("/cameras/door")
        await expect(page.locator("#alarms").get_by_text("Open")).to_be_in_viewport()
        await page.locator(".canvas").evaluate("frame => scrollBy(0, frame.getBoundingClientRect().top + 50)")
        await page.unroute("**/pictures?*")
        await until(page.get_by_alt_text("The latest picture"), "image => image.naturalWidth")

        await page.locator("#alarms a").click()
        await eventually(lambda: host.client.search("fire"))
        await page.get_by_role("link", name="More like this").click()
        await expect(page.get_by_text("search: {days: 7}")).to_be_visible()
        await page.get_by_label("What the picture shows").fill("flames")
        await page.keyboard.press("Enter")
        await until(page.locator(".hits img"), "image => image.naturalWidth")
        await host.client.remove_camera("door")
        await host.logged(change="closed")

    await host.client.add_camera("door", nowhere())
    await page.goto("/cameras/door")
    await expect(page.get_by_text("Scores start a few seconds after")).to_be_visible()
    assert await page.locator(".incidents").count() == 0

    for number in range(4):
        await host.client.add_camera(f"warehouse-loading-dock-north-{number}", nowhere())
    async with visiting(browser, address, **PHONE) as phone:
        await phone.goto("/")
        is_whole = "names => names.map(name => name.scrollWidth <= name.clientWidth && name.clientWidth > 25)"
        assert await phone.locator(".tiles strong").evaluate_all(is_whole) == [True] * 5
