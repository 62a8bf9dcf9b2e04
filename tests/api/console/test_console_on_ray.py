"""An operator's whole round, in Chromium, against `keenwatch serve` and through Serve's HTTP proxy."""

import re

from browsing import add_camera, until, visiting
from playwright.async_api import expect

from cameras import ALARMING, CALM, HttpCamera
from hosted import QUICK, eventually
from keenwatch.config.loading import merged
from keenwatch_client import AsyncClient
from processes import scripted_serving
from scripted import video

TOKEN = "the-token-of-this-test"


async def test_a_camera_is_added_and_its_incident_arrives_plays_and_is_marked(tmp_path, browser):
    settings = merged(QUICK, {"token": TOKEN, "clips": {"before_s": 2}}, remove=False)
    with HttpCamera() as camera, scripted_serving(tmp_path, settings) as server:
        async with visiting(browser, server.console) as page, AsyncClient(server.address, token=TOKEN) as client:
            await page.goto("/")
            await page.get_by_label("Token").fill(TOKEN)
            await page.keyboard.press("Enter")
            await page.get_by_role("link", name="Add a camera").click()
            await add_camera(page, "door", camera.url)
            await expect(page.get_by_role("heading", level=1)).to_have_text("door Online")

            await page.get_by_role("link", name="Cameras").click()
            tile = page.locator("#camera-door")
            await expect(tile).to_contain_text("Score 0.0")
            await until(tile.locator("img"), "image => image.naturalWidth === 64")

            async def has_a_calm_start():
                return len([stored async for stored in client.decisions()]) > 8

            await eventually(has_a_calm_start)
            camera.scene.level = ALARMING
            await expect(tile).to_contain_text("Incident")
            camera.scene.level = CALM
            await page.locator(".incidents a").click()

            await expect(page.get_by_text("Something happens.")).to_be_visible()
            await expect(page.get_by_text("Is there fire or smoke?")).to_be_visible()
            clip, box = page.locator("video"), page.locator("#player rect")
            await until(clip, "video => video.seekable.length && video.seekable.end(0) > 1")
            await clip.press("Space")
            await until(clip, "video => video.played.length && video.currentTime > 0.2 && video.videoWidth === 64")
            await page.get_by_title("Show this moment in the clip").click()
            await until(clip, "video => video.paused && video.currentTime > 1")
            await expect(box).to_be_visible()
            part = await page.request.get(await clip.get_attribute("src"), headers={"Range": "bytes=4-7"})
            assert (part.status, await part.body()) == (206, b"ftyp")

            await page.get_by_role("button", name="Mark as a false alarm").click()
            await expect(page.get_by_role("heading", level=1)).to_contain_text("False alarm")
            assert [stored.false_alarm async for stored in client.incidents()] == [True]

            recording = video(tmp_path / "yard.mp4", [CALM, ALARMING])
            with recording.open("ab") as file:  # An MP4 box of padding, so that the upload takes many messages.
                file.write((2**23).to_bytes(4) + b"free" + bytes(2**23 - 8))
            await page.get_by_role("link", name="Recordings").click()
            await page.get_by_label("Choose video files").set_input_files(recording)
            await expect(page.locator("#recordings")).to_contain_text("1 incident.")
            await page.get_by_role("link", name="yard.mp4").click()
            await page.locator("main a[href^='/incidents/']").first.click()
            await expect(page).to_have_url(re.compile("/incidents/"))
            await until(clip, "video => video.duration > 1")
