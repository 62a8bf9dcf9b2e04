"""Run `keenwatch analyze` over many videos: progress, one line for each, and whatever was finished on Ctrl-C."""

import asyncio
import errno
import os
import signal
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from keenwatch.cli.backends import Backend, backend_for
from keenwatch.config.settings import Settings
from keenwatch.core.errors import InputError
from keenwatch.outputs.folder import OutputFolder, Part
from keenwatch.outputs.views import clock
from keenwatch.video.reader import VideoFile
from keenwatch.video.search import find_videos
from keenwatch_client import Results
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb

_INTERRUPTED = 128 + signal.SIGINT
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
_stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def run_batch(paths: Sequence[str], out: Path, settings: Settings, *, scores_only: bool, jobs: int) -> int:
    """Returns the exit status."""
    batch = _Batch(settings, scores_only)
    videos = [video for video in find_videos(paths) if batch.can_read(video)]
    if not videos:
        return 1
    folder = OutputFolder(out)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        if not settings.server:
            _stderr.print("Loading the models.", style="dim")
        asyncio.run(batch.run(backend_for(settings, scores_only=scores_only), videos, folder, jobs))
    except KeyboardInterrupt:
        batch.status = _INTERRUPTED
        _stderr.print("Interrupted. Run the same command again to go on.")
    finally:
        if batch.parts:
            batch.write(videos, folder)
        else:
            folder.release()
    return batch.status


def _cause(error: OSError) -> str:
    return (os.strerror(error.errno) if error.errno else str(error)).lower()


def _stream_name(video: str) -> str:
    return video.encode(errors="replace").decode()  # A file's name need not be valid UTF-8.


class _Batch:
    def __init__(self, settings: Settings, scores_only: bool) -> None:
        self._settings = settings
        self._scores_only = scores_only
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=_stderr,
            transient=True,
            disable=not _stderr.is_terminal,
            refresh_per_second=2,
        )
        self._analysed_s = 0.0
        self._failures: dict[str, str] = {}
        self._is_disk_full = False
        self.parts: dict[str, Part] = {}
        self.propositions: Sequence[str] = ()
        self.status = 0

    def can_read(self, video: str) -> bool:
        """Checked before a model loads or a file is uploaded."""
        try:
            if Path(video).is_dir():
                raise InputError("the folder holds no video files")
            with VideoFile(Path(video)) as file:
                if fps := file.assumed_fps:
                    note = f"the file states no frame rate, so its times assume {fps} frames a second"
                    _stderr.print(f"keenwatch: {_stream_name(video)}: {note}")
                return True
        except InputError as error:
            self._fail(video, error)
            return False

    def _fail(self, video: str, reason: object) -> None:
        _stderr.print(f"keenwatch: {_stream_name(video)}: {reason}")
        self._failures[_stream_name(video)], self.status = str(reason), 1

    def write(self, videos: Sequence[str], folder: OutputFolder) -> None:
        out = folder.path
        if self._is_disk_full:
            _stderr.print("keenwatch: the disk is full. Free some space, then run the same command again to go on.")
            unreached = [_stream_name(video) for video in videos if video not in self.parts]
            self._failures = dict.fromkeys(unreached, "the disk was full") | self._failures
        try:
            folder.write([self.parts[v] for v in videos if v in self.parts], self.propositions, self._failures)
        except OSError as error:
            self._fail(
                str(out), f"cannot write the results: {_cause(error)}; finished videos are kept for the next run"
            )
        else:
            _stdout.print(f"Results are in {out}; open {out / 'report.html'}")

    async def run(
        self, opening: AbstractAsyncContextManager[Backend], videos: Sequence[str], folder: OutputFolder, jobs: int
    ) -> None:
        async with opening as backend:
            info, waiting, started = backend.info, iter(videos), time.monotonic()
            _stderr.print(f"Profile {info.profile}: {info.model} on {info.device} in {info.precision}", style="dim")
            self.propositions = info.propositions
            overall = self._progress.add_task(f"{len(videos)} videos", total=len(videos), visible=len(videos) > 1)

            async def work() -> None:
                for video in waiting:
                    if self._is_disk_full:
                        return
                    await self._analyze(backend, video, folder)
                    self._progress.advance(overall)

            with self._progress:
                await asyncio.gather(*(work() for _ in range(jobs)))
        if self._analysed_s:
            _stdout.print(f"Analysed {self._analysed_s:.1f} s of video in {time.monotonic() - started:.1f} s.")

    async def _analyze(self, backend: Backend, video: str, folder: OutputFolder) -> None:
        settings, stream = self._settings, _stream_name(video)
        options = {"stream": stream, "scores_only": self._scores_only, **settings.camera(stream).as_options()}
        if settings.scorer:
            options["scorer"] = f"SCORER_{settings.scorer.upper()}"
        try:
            part = self.parts[video] = folder.part(Path(video), f"{backend.info.fingerprint} {options}")
            if not (resumed := part.finished):
                await self._record(backend, video, options, part)
        except InputError as error:
            self._fail(video, error)
            return
        except OSError as error:
            self._is_disk_full |= error.errno in _NO_ROOM
            self._fail(video, _cause(error))
            return
        try:
            folder.reserve_for(part)
        except OSError:
            self._is_disk_full, self.status = True, 1
        results = part.read()
        assert results.summary is not None
        self._analysed_s += 0 if resumed else results.summary.duration_s
        lines = _summary(results, results.summary, resumed)
        (_stderr if _stdout.is_terminal and _stderr.is_terminal else _stdout).print(
            lines
        )  # Above the bar, not through it.
        if results.summary.damage:
            _stderr.print(f"keenwatch: {stream}: {results.summary.damage}; the results cover what could be read")

    async def _record(self, backend: Backend, video: str, options: dict[str, Any], part: Part) -> None:
        bar = self._progress.add_task(_stream_name(Path(video).name), total=None)
        try:
            with part.writing() as write:
                async with aclosing(backend.events(Path(video), options)) as events:
                    async for event in events:
                        if event.HasField("progress"):
                            self._progress.update(
                                bar, total=event.progress.duration_s or None, completed=event.progress.time_s
                            )
                            continue
                        if event.HasField("decision"):
                            self._progress.update(bar, completed=event.decision.end_s)
                        write(event)
        finally:
            self._progress.remove_task(bar)


def _summary(results: Results, summary: pb.Summary, resumed: bool) -> str:
    standing = [incident for incident in results.incidents if incident.verdict != pb.Incident.VERDICT_DISMISSED]
    count = {0: "no incident", 1: "1 incident"}.get(len(standing), f"{len(standing)} incidents")
    notes = ", incomplete" * bool(summary.damage) + " (from an earlier run)" * resumed
    lines = [f"{results.stream}: {count} in {clock(summary.duration_s)}{notes}"]
    for incident in standing:
        said = ". ".join(filter(None, (", ".join(incident.tags) or incident.rule, incident.description)))
        lines.append(
            f"  {clock(incident.start_s)} to {clock(incident.end_s)}  peak {incident.peak:.2f}  {said}".rstrip()
        )
    for health in results.health:
        if health.state != pb.Health.STATE_OK:
            lines.append(f"  {clock(health.time_s)}  the picture is {enum_word(health, 'state')}")
    return "\n".join(lines)
