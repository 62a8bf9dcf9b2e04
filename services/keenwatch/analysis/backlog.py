"""A live stream's windows that wait for the model. Stale ones are dropped, so delay stays bounded.

Each stream has one window with the model at a time, and the stages serve equals in order, so streams take turns. A
window that goes stale in a stage's queue comes back when its turn comes, and the newest one takes that turn.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace

from keenwatch.analysis.job import Job
from keenwatch.analysis.windows import Window
from keenwatch.core.priorities import Priority
from keenwatch.models.tickets import QueueTicket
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
        self._has_dropped = False

    def put(self, window: Window) -> bool:
        """Whether any window has been dropped since the last was put."""
        self._append(window, pb.Decision(start_s=window.start_s, end_s=window.end_s, status=pb.Decision.STATUS_DROPPED))
        self._drop(behind_s=self._max_delay_s - TOLERANCE_S)
        has_dropped, self._has_dropped = self._has_dropped, False
        return has_dropped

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
                if not waiting.window:
                    await self._job.emit(decision=waiting.decision)
                    continue
                ticket = self._job.ticket = self._ticket_for(waiting)
                yield _one_size(waiting.window)
                if ticket.lapse:
                    self._waiting.appendleft(waiting)
                    self._drop(behind_s=TOLERANCE_S)

    def _ticket_for(self, waiting: _Waiting) -> QueueTicket:
        last, now_s = self._job.ticket, time.time()
        if self._job.priority == Priority.RECORDING:
            return QueueTicket(last.client)
        patience_s = self._max_delay_s - (time.monotonic() - waiting.since_s)
        if last.lapse and last.lapse.was_next:  # Otherwise a model with long steps might never begin a window.
            patience_s = math.inf
        return QueueTicket(last.client, last.since_s if last.lapse else now_s, now_s + patience_s)

    def _drop(self, behind_s: float) -> None:
        """Every window that is at least that far behind the newest."""
        *older, newest = (waiting for waiting in self._waiting if waiting.window)
        for waiting in older:
            video_s = newest.decision.end_s - waiting.decision.end_s
            if video_s >= behind_s and self._is_live(video_s, newest.since_s - waiting.since_s):
                waiting.window, self._has_dropped = None, True

    def _is_live(self, video_s: float, took_s: float) -> bool:
        """Given how long some of its video took to arrive."""
        return True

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

    def _is_live(self, video_s: float, took_s: float) -> bool:
        keeps_time = video_s <= _FASTEST_LIVE_PACE * took_s
        return self._job.live or (keeps_time and self._job.priority != Priority.RECORDING)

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
