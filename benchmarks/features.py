"""Search, rules, notifications and the model server, each through the command line, gRPC and the console.

The server is a real `keenwatch serve` with the real models. `small` has a thousand moments, one rule, one target and a
short video. `large` has a million, sixteen, sixteen and a long one. The reviewer is the tests' scripted server, which
answers at once, so the times are Keenwatch's own.

    python benchmarks/features.py large
"""

import argparse
import itertools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import numpy as np

from capacity import WARM_UP_S, playlists
from footage import BUSY
from keenwatch.analysis.search.embedding import model_of, to_bytes
from keenwatch.config.settings import load_settings
from keenwatch.coordinator.data_folder import prepared
from keenwatch.store import embeddings
from keenwatch.store.database import Database
from keenwatch.store.streams import camera_stream
from keenwatch.video.drawn import house_fire
from keenwatch.video.pictures import small_jpeg
from keenwatch.video.writer import write_video
from keenwatch_client import Frame
from keenwatch_client.v1 import keenwatch_pb2 as pb
from rtsp_cameras import Site, site

# isort: split
from model_servers import ScriptedServer
from peers import JsonInbox, wait_for
from processes import KEENWATCH

SIZES = {"small": (1_000, 1), "large": (1_000_000, 16)}
"""Moments, and rules and targets."""
CAMERAS, STORED_CAMERAS, WIDTH, BATCH = 3, 50, 768, 1000
WORDS = map(" ".join, itertools.product(("a", "one"), ("red", "blue", "white", "old"), ("car", "dog", "van", "bag")))
WORDS = (f"{words} by gate {number}" for number, words in enumerate(itertools.cycle(WORDS)))  # None is ever cached.


def fill(data: Path, moments: int) -> None:
    """Each camera's moments lie around a direction of its own, as real ones do."""
    settings, random = load_settings(profile="cpu", data=data), np.random.default_rng(0)
    model, jpeg = model_of(settings.resolved_profile()), small_jpeg(next(house_fire(1)))
    centres, first_s = random.standard_normal((STORED_CAMERAS, WIDTH)), time.time() - 2 * moments / STORED_CAMERAS
    streams = [camera_stream(f"old{number}") for number in range(STORED_CAMERAS)]
    with prepared(settings), closing(Database(settings.database_url)) as database:
        for first in range(0, moments, BATCH):
            rounds, cameras = np.divmod(first + np.arange(BATCH), STORED_CAMERAS)
            vectors = centres[cameras] + 0.4 * random.standard_normal((BATCH, WIDTH), np.float32)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            made = [
                (streams[camera], pb.Moment(start_s=s, end_s=s + 2, model=model, embeddings=[to_bytes(v)], jpeg=jpeg))
                for camera, s, v in zip(cameras, first_s + 2.0 * rounds, vectors, strict=True)
            ]
            with database.transaction() as connection:
                embeddings.add_all(connection, made)


def compare(name: str, calls: int, **ways: Callable[[], object]) -> None:
    def timed(way: Callable[[], object]) -> float:
        started = time.perf_counter()
        way()
        return time.perf_counter() - started

    seconds = {through: [timed(way) for _ in range(calls)] for through, way in ways.items()}
    said = (f"{through} {statistics.median(each):.2f} s (at most {max(each):.2f})" for through, each in seconds.items())
    print(f"{name}: {', '.join(said)}", flush=True)


class Timings:
    def __init__(self, running: Site, http: httpx.Client, folder: Path, count: int) -> None:
        self._site, self._client, self._http, self._folder, self._count = running, running.client, http, folder, count

    def cli(self, *arguments: object) -> None:
        subprocess.run([*KEENWATCH, *map(str, arguments)], check=True, capture_output=True)

    def remote(self, *arguments: object) -> None:
        self.cli(*arguments, "--server", self._site.server.address)

    def post(self, path: str, **request: object) -> None:
        assert not (response := self._http.post(path, **request)).is_error, response.text

    def search(self, cameras: list[str]) -> None:
        compare(
            "Search",
            10,
            CLI=lambda: self.remote("search", next(WORDS)),
            gRPC=lambda: self._client.search(next(WORDS)),
            console=lambda: self._http.get("/search", params={"words": next(WORDS)}).raise_for_status(),
        )

        def searching(seconds: float) -> None:
            for _ in range(int(seconds / 2)):
                next_s = time.monotonic() + 2
                self._client.search(next(WORDS))
                time.sleep(max(0, next_s - time.monotonic()))

        print("Cameras alone:", self._site.measure(cameras, 20))
        print("With a search every 2 s:", self._site.measure(cameras, 20, searching), flush=True)

    def rules(self, camera: str) -> None:
        for name, fields in (("words", lambda: {"text": next(WORDS)}), ("an object", lambda: {"object": "person"})):
            compare(f"Trying a rule with {name}, first", 1, gRPC=lambda f=fields: self._try(camera, f()))
            compare(
                f"Trying a rule with {name}",
                3,
                gRPC=lambda f=fields: self._try(camera, f()),
                console=lambda f=fields: self.post(
                    f"/cameras/{camera}/try-rule", data={"row": 0} | {f"rule_{k}": v for k, v in f().items()}
                ),
            )

        def until_scored(save: Callable[[dict[str, str], str], object]) -> Callable[[], None]:
            def way() -> None:
                (revision,) = (each.options.revision for each in self._client.cameras() if each.name == camera)
                save({f"r{number}": next(WORDS) for number in range(self._count)}, revision)
                saved_s = time.time()
                wait_for(
                    lambda: any(
                        "r0" in s.decision.margins for s in self._client.decisions(stream=camera, since_s=saved_s)
                    )
                )

            return way

        compare(
            f"From saving {self._count} rules to their first score",
            2,
            CLI=until_scored(
                lambda rules, _: self.remote(
                    "cameras", "change", camera, *(f"--rule={n}={t}" for n, t in rules.items())
                )
            ),
            gRPC=until_scored(
                lambda rules, revision: self._client.update_camera(
                    camera,
                    options=pb.StreamOptions(
                        revision=revision, rules=[{"name": n, "text": t} for n, t in rules.items()]
                    ),
                )
            ),
            console=until_scored(
                lambda rules, revision: self.post(
                    f"/cameras/{camera}/options",
                    data={"revision": revision, "rule_name": [*rules], "rule_text": [*rules.values()]},
                )
            ),
        )

    def _try(self, camera: str, fields: dict[str, str]) -> None:
        self._client.try_rule(camera, pb.Rule(name="tried", **fields))

    def notifications(self, inbox: JsonInbox) -> None:
        compare(
            "A sample message", 3, CLI=lambda: self.cli("notify", "test", "t0", "--config", self._folder / "k.yaml")
        )
        frames = (Frame(tick / 2, picture) for tick, picture in enumerate(house_fire(2)))
        events = self._client.frame_events("house", frames, scores_only=True)
        opened_s, *_ = [time.time() for event in events if event.HasField("incident_update")]
        wait_for(lambda: sum("house" in message.title for message in inbox.messages) >= self._count)
        last_s = max(message.arrived_s for message in inbox.messages if "house" in message.title)
        print(f"From an incident over gRPC to the last of {self._count} targets: {last_s - opened_s:.2f} s")

    def reviews(self, video: Path) -> None:
        def upload() -> None:
            self.post("/recordings", params={"name": video.name}, content=video.read_bytes())
            wait_for(lambda: time.sleep(0.2) or "/cancel" not in self._http.get("/recordings").text)

        compare(
            f"Analysing {video.name}, with the model server's reviews",
            1,
            CLI=lambda: self.remote("analyze", video, "--out", self._folder / "out"),
            gRPC=lambda: self._client.analyze(video),
            console=upload,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("size", choices=SIZES)
    moments, count = SIZES[size := parser.parse_args().size]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        inbox, reviewer = stack.enter_context(JsonInbox()), stack.enter_context(ScriptedServer(bias=9))
        fill(folder / "data", moments)
        write_video(folder / "house.mp4", house_fire(10), 10)
        notify = {f"t{number}": {"url": inbox.apprise_url} for number in range(count)}
        settings = {"search": {"days": 7}, "notify": notify, "reviewer": reviewer.settings}
        running = stack.enter_context(site(folder=folder, **settings))
        http = stack.enter_context(httpx.Client(base_url=running.server.console, trust_env=False, timeout=120))
        timings = Timings(running, http, folder, count)
        compare("The first search, straight after the start", 1, gRPC=lambda: running.client.search(next(WORDS)))
        with running.watching(playlists("calm", CAMERAS)) as cameras:
            time.sleep(WARM_UP_S)
            timings.search(cameras)
            timings.rules(cameras[0])
        timings.notifications(inbox)
        timings.reviews(BUSY if size == "large" else folder / "house.mp4")


if __name__ == "__main__":
    main()
