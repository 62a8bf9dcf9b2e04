"""Take docs/images/console.png from a real `keenwatch serve`, with the real model watching the drawn house.

PYTHONPATH=tests:tests/api/console python scripts/screenshot.py
"""

import asyncio
import io
import tempfile
from pathlib import Path

from browsing import chromium, until, visiting
from PIL import Image
from playwright.async_api import expect

from cameras import HttpCamera
from keenwatch.video.drawn import house_fire
from keenwatch_client import AsyncClient
from processes import Server, serving

TARGET = Path(__file__).parents[1] / "docs/images/console.png"
FPS, QUIET_S, BURNING_S = 4, 16, 10


class House:
    """Quiet until `burn` is called, and quiet again once the fire has played."""

    def __init__(self) -> None:
        self._quiet, *self._fire = house_fire(FPS, quiet_s=1 / FPS, burning_s=BURNING_S)
        self._frames = iter(())

    def burn(self) -> None:
        self._frames = iter(self._fire)

    def __call__(self, index: int):
        return next(self._frames, self._quiet) | index % 2  # A picture that never changes would be frozen.


async def photograph(server: Server) -> bytes:
    house = House()
    with HttpCamera(draw=house, size=(640, 360), interval_s=1 / FPS) as camera:
        async with AsyncClient(server.address) as client:
            await client.add_camera("front-garden", camera.url)
            await asyncio.sleep(QUIET_S)
            house.burn()
            async for update in client.watch(0):
                stored = update.incident.incident
                if stored.incident.description and not stored.open:
                    break
            await asyncio.sleep(10)  # For the whole clip, and the quiet end of the curve.
    async with (
        chromium() as browser,
        visiting(browser, server.console, viewport={"width": 1280, "height": 900}) as page,
    ):
        await page.goto(f"/incidents/{stored.incident.id}")
        await page.get_by_title("Show this moment in the clip").first.click()
        await until(page.locator("video"), "video => video.readyState > 2 && !video.seeking")
        await expect(page.locator("#player rect").first).to_be_visible()
        await asyncio.sleep(2)  # The player's spinner fades.
        return await page.screenshot()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), "--profile", "cpu") as running:
        shot = Image.open(io.BytesIO(asyncio.run(photograph(running))))
    TARGET.parent.mkdir(exist_ok=True)
    shot.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(TARGET, optimize=True)
