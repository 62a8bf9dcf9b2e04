"""A live stream's windows that wait for the model. Stale ones are dropped, so delay stays bounded.

Each stream has one window with the model at a time, and the stages serve equals in order, so streams take turns.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace

from keenwatch.models.engine import Priority
from keenwatch.pipeline.job import Job
from keenwatch.pipeline.windows import Window
from keenwatch.video.pictures import resized_like
from keenwatch.video.sampler import TOLERANCE_S, Sample
from keenwatch_client.v1 import keenwatch_pb2 as pb

_FASTEST_LIVE_PACE = 1.25  # Seconds of video in a second. The excess is for a network's jitter.
_SPARE_WINDOWS = 3  # Past the stale point. A live stream never gets that far ahead of the model.
_UNSENT_DECISIONS = 1000


@dataclass
class _Waiting:
    window: Window | None
    """None once it will not be scored. `decision` then stands for it."""
    decision: pb.Decision
    since_s: float = field(default_factory=time.monotonic)


class Backlog:
    def __init__(self, job: Job, max_delay_s: float) -> None:
        self._job = job
        self._max_delay_s = max_delay_s
        self._waiting: deque[_Waiting] = deque()
        self._changed = asyncio.Event()
        self._closed = False

    def put(self, window: Window) -> bool:
        """Whether this pushed an older window out."""
        stale = [w for w in self._waiting if w.window and self._is_stale(w, window.end_s - w.window.end_s)]
        for waiting in stale:
            waiting.window = None
        self._append(window, pb.Decision(start_s=window.start_s, end_s=window.end_s, status=pb.Decision.STATUS_DROPPED))
        return bool(stale)

    def put_gap(self, start_s: float, end_s: float) -> None:
        self._append(None, pb.Decision(start_s=start_s, end_s=end_s, status=pb.Decision.STATUS_GAP))

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def __aiter__(self) -> AsyncIterator[Window]:
        """Emits the decisions that stand for unscored windows as it comes to them, which keeps decisions in order."""
        while not self._closed or self._waiting:
            await self._changed.wait()
            self._changed.clear()
            while self._waiting:
                waiting = self._take()
                if waiting.window:
                    yield _one_size(waiting.window)
                else:
                    await self._job.emit(decision=waiting.decision)

    def _is_stale(self, waiting: _Waiting, behind_s: float) -> bool:
        return behind_s >= self._max_delay_s - TOLERANCE_S

    def _append(self, window: Window | None, unscored: pb.Decision) -> None:
        self._waiting.append(_Waiting(window, unscored))
        self._changed.set()

    def _take(self) -> _Waiting:
        return self._waiting.popleft()


class PushedBacklog(Backlog):
    """A client may be live, or may push a file. One that outruns the clock is made to wait, and loses nothing."""

    def __init__(self, job: Job, max_delay_s: float) -> None:
        super().__init__(job, max_delay_s)
        self._longest_s = max_delay_s + _SPARE_WINDOWS * job.profile.window.every_s
        self._taken = asyncio.Event()
        self._treat_as_recording(False)

    async def room(self) -> None:
        while self._is_full():
            self._treat_as_recording(True)
            self._taken.clear()
            await self._taken.wait()

    def _is_full(self) -> bool:
        ends = [waiting.window.end_s for waiting in self._waiting if waiting.window]
        return len(self._waiting) >= _UNSENT_DECISIONS or (bool(ends) and ends[-1] - ends[0] > self._longest_s)

    def _is_stale(self, waiting: _Waiting, behind_s: float) -> bool:
        keeps_time = behind_s <= _FASTEST_LIVE_PACE * (time.monotonic() - waiting.since_s)
        is_live = self._job.live or (keeps_time and self._job.priority != Priority.RECORDING)
        return is_live and super()._is_stale(waiting, behind_s)

    def _take(self) -> _Waiting:
        self._taken.set()
        if len(self._waiting) == 1:  # The model has caught up.
            self._treat_as_recording(False)
        return super()._take()

    def _treat_as_recording(self, is_ahead: bool) -> None:
        """What the client has said about itself stands."""
        is_live = not is_ahead if self._job.live is None else self._job.live
        self._job.priority = Priority.SCORING if is_live else Priority.RECORDING


def _one_size(window: Window) -> Window:
    """The camera's resolution may have changed inside the window, and its frames are compared with each other."""
    newest = window.shown[-1].picture

    def fit(sample: Sample) -> Sample:
        same = sample.picture.shape == newest.shape
        return sample if same else replace(sample, picture=resized_like(sample.picture, newest))

    return replace(window, shown=tuple(map(fit, window.shown)), interval=tuple(map(fit, window.interval)))
