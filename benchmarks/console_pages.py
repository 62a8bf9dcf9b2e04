"""Milliseconds for the console's pages, with 64 live cameras and 100,000 stored incidents.

    PYTHONPATH=tests:tests/api/console python benchmarks/console_pages.py

The server is the real `keenwatch serve` with scripted stages. The cameras and Chromium run on the same machine.
"""

import asyncio
import itertools
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx
from browsing import chromium, until, visiting
from sqlalchemy import insert

from cameras import jpeg_part
from keenwatch.config.settings import load_settings
from keenwatch.coordinator.data_folder import prepared
from keenwatch.store import schema
from keenwatch.store.database import Database
from keenwatch.store.streams import camera_stream, remember
from keenwatch.video.drawn import house_fire
from keenwatch.video.pictures import to_jpeg
from listing import INCIDENTS, SPAN_S, incident_row
from peers import WebServer, respond, wait_for
from processes import scripted_serving

CAMERAS, CALLS = [f"camera{index}" for index in range(64)], 30
WALL_IS_DRAWN = """wall => [...wall.querySelectorAll("img[data-camera]")]
    .every(image => image.naturalWidth || image.getBoundingClientRect().top >= innerHeight)"""


class QuietCamera(WebServer):
    """Two frames a second, encoded beforehand. The scripted stages take a picture with little red for calm."""

    def __init__(self) -> None:
        house = next(house_fire(1)) // 2
        self._parts = [jpeg_part(to_jpeg(house + shade)) for shade in (0, 3)]
        super().__init__()

    def answer(self, request) -> None:
        respond(request, content_type="multipart/x-mixed-replace; boundary=frame")
        for part in itertools.cycle(self._parts):
            request.wfile.write(part)
            time.sleep(0.5)


def fill(data: Path) -> str:
    """Gives an incident's id."""
    settings, streams = load_settings(data=data), [camera_stream(name) for name in CAMERAS]
    rows = [incident_row(index, streams[index % len(streams)], time.time() - SPAN_S) for index in range(INCIDENTS)]
    with prepared(settings), closing(Database(settings.database_url)) as database, database.transaction() as connection:
        remember(connection, streams)
        connection.execute(insert(schema.incidents), rows)
    return rows[-1]["id"]


def report(name: str, seconds: list[float]) -> None:
    print(f"| {name} | {1000 * statistics.median(seconds):.0f} ms | {1000 * max(seconds):.0f} ms |", flush=True)


def time_requests(http: httpx.Client, incident_id: str) -> None:
    paths = {
        "The wall": "/",
        "All 64 pictures": "/pictures?width=200&camera=" + "&camera=".join(CAMERAS),
        "A camera": "/cameras/camera3",
        "The feed": "/incidents",
        "One camera's feed": "/incidents?stream=camera3",
        "A search that finds nothing": "/incidents?text=giraffe",
        "An incident": f"/incidents/{incident_id}",
    }
    for name, path in paths.items():
        report(name, [http.get(path).raise_for_status().elapsed.total_seconds() for _ in range(CALLS)])


async def time_wall(address: str) -> None:
    visits: dict[str, list[float]] = {"first": [], "later": []}
    async with chromium() as browser:
        for _ in range(7):
            async with visiting(browser, address, viewport={"width": 1920, "height": 1080}) as page:
                for seconds in visits.values():
                    started = time.perf_counter()
                    await page.goto("/", wait_until="domcontentloaded")
                    await until(page.locator("#wall"), WALL_IS_DRAWN)
                    seconds.append(time.perf_counter() - started)
    for name, seconds in visits.items():
        report(f"The wall in Chromium at 1920 x 1080, until its pictures show: a {name} visit", seconds)


def main(folder: Path) -> None:
    incident_id = fill(folder / "data")
    with QuietCamera() as camera:
        settings = {"cameras": {name: {"url": camera.url} for name in CAMERAS}, "tuning": {"window": {"reuse_s": 20}}}
        with (
            scripted_serving(folder, settings) as server,
            httpx.Client(base_url=server.console, trust_env=False, timeout=60) as http,
        ):
            wait_for(lambda: time.sleep(1) or f"{len(CAMERAS)} online" in http.get("/").text)
            print("| Page | Median | Slowest |")
            time_requests(http, incident_id)
            asyncio.run(time_wall(server.console))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
