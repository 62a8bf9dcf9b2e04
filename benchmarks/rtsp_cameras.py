"""Play films to a real `keenwatch serve` over RTSP, through mediamtx, and measure what becomes of them."""

import itertools
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from films import looped
from keenwatch_client import Client
from keenwatch_client.results import enum_word

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from peers import MediaServer
from processes import Server, serving

HERE = Path(__file__).resolve().parents[1]
_SETTLING_S = 6  # For the last windows to be decided or dropped.
Playlist = Sequence[Path]
"""Films that a camera shows in turn, for ever."""


@dataclass(frozen=True)
class Outcome:
    statuses: Counter[str]
    asked: int
    """Windows on which the language model was asked."""
    cpu_s: Counter[str]
    """By process."""
    seconds: float
    delays: Counter[float]
    """How many decisions came within each number of seconds."""

    @property
    def cpu_s_a_decision(self) -> float:
        return self.cpu_s.total() / (self.statuses["scored"] + self.statuses["reused"])

    def delay_s(self, share: float) -> float:
        """That share of decisions came within this."""
        return min(bound for bound, count in self.delays.items() if count >= share * max(self.delays.values()))

    def __str__(self) -> str:
        processes = ", ".join(f"{name} {seconds / self.seconds:.2f}" for name, seconds in self.cpu_s.most_common(4))
        return (
            f"{dict(self.statuses)}, questions on {self.asked}; half within {self.delay_s(0.5):g} s and 95% within "
            f"{self.delay_s(0.95):g} s; {self.cpu_s_a_decision:.3f} CPU s a decision; "
            f"{self.cpu_s.total() / self.seconds:.2f} cores ({processes})"
        )


class Site:
    def __init__(self, server: Server, client: Client, media: MediaServer) -> None:
        self.server, self.client, self._media = server, client, media
        self._numbers = itertools.count()

    @contextmanager
    def watching(self, playlists: Sequence[Playlist], **options: Any) -> Iterator[list[str]]:
        """Gives the cameras' names. They are out of step, as real ones are."""
        names, stop, threads = [f"camera{next(self._numbers)}" for _ in playlists], threading.Event(), []
        try:
            for name, playlist in zip(names, playlists, strict=True):
                threads.append(threading.Thread(target=_publish, args=[self._media.url(name), playlist, stop]))
                threads[-1].start()
                time.sleep(2 / len(playlists))
                self.client.add_camera(name, self._media.url(name), **options)
            yield names
        finally:
            for camera in self.client.cameras():
                if camera.name in names:
                    self.client.remove_camera(camera.name)
            stop.set()
            for thread in threads:
                thread.join()

    def measure(self, names: Sequence[str], seconds: float, meanwhile: Any = time.sleep) -> Outcome:
        """`meanwhile(seconds)` passes the time."""
        (delays, asked), cpu_s, since_s = self._counts(), self._cpu_s(), time.time()
        meanwhile(seconds)
        cpu_s, until_s = self._cpu_s() - cpu_s, time.time()
        all_delays, all_asked = self._counts()
        time.sleep(_SETTLING_S)
        made = [s.decision for n in names for s in self.client.decisions(stream=n, since_s=since_s, until_s=until_s)]
        statuses = Counter(enum_word(each, "status") for each in made)
        return Outcome(statuses, all_asked - asked, cpu_s, until_s - since_s, all_delays - delays)

    def _cpu_s(self) -> Counter[str]:
        spent: Counter[Any] = Counter()
        for process in self.server.processes():
            with suppress(psutil.Error):
                title = process.cmdline()[0]
                spent[title.split(":")[4].split(".")[0] if "Replica:" in title else "Ray"] += sum(
                    process.cpu_times()[:2]
                )
        return spent

    def _counts(self) -> tuple[Counter[float], int]:
        """Of decisions within each delay, and of calls that asked the language model."""
        samples = [each for family in text_string_to_metric_families(self.client.metrics()) for each in family.samples]
        delays = {
            float(s.labels["le"]): int(s.value) for s in samples if s.name.endswith("decision_delay_seconds_bucket")
        }
        calls = [s.value for s in samples if s.name.endswith("stage_seconds_count") and s.labels["method"] == "score"]
        return Counter(delays), int(sum(calls))


@contextmanager
def site(checkout: Path = HERE, folder: Path | None = None, **settings: Any) -> Iterator[Site]:
    """That checkout's server, with default settings but for these. Its data folder is `data`, in `folder`."""
    paths = os.pathsep.join(str(checkout.resolve() / part) for part in ("services", "clients/python"))
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "k.yaml").write_text(yaml.safe_dump({"profile": "cpu", **settings}))
        media = stack.enter_context(MediaServer(folder))
        environment = os.environ | {"PYTHONPATH": paths}
        server = stack.enter_context(serving(folder, "--config", folder / "k.yaml", env=environment))
        yield Site(server, stack.enter_context(Client(server.address)), media)


def _publish(url: str, playlist: Playlist, stop: threading.Event) -> None:
    """It only copies packets, so it takes almost nothing from the server."""
    with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as target:
        with av.open(playlist[0]) as first:
            stream = target.add_stream_from_template(first.streams.video[0])
        started_s = time.monotonic()
        for packet in looped(playlist):
            if stop.wait(started_s + float(packet.pts * packet.time_base) - time.monotonic()):
                return
            packet.stream = stream
            target.mux(packet)
