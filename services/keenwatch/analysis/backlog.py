"""A stream's windows that wait for the models. A live stream's stale ones are dropped, so its delay stays bounded.

Each stream has one window with the model at a time, and the stages serve equals in order, so streams take turns. A
window that goes stale in a stage's queue comes back when its turn comes, and the newest one takes that turn.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from keenwatch.analysis.events import Unscored
from keenwatch.analysis.spec import StreamSpec
from keenwatch.analysis.windows import Window
from keenwatch.core.priorities import Priority
from keenwatch.models.tickets import QueueTicket
from keenwatch.video.sampler import TOLERANCE_S

_FASTEST_LIVE_PACE = 1.25  # Seconds of video in a second. The excess is for a network's jitter.
_SPARE_WINDOWS = 3  # Past the stale point. A live stream never gets that far ahead of the model.
_UNSENT_DECISIONS = 1000


@dataclass(frozen=True)
class Turn:
    window: Window
    ticket: QueueTicket


@dataclass
class _Waiting:
    item: Window | Unscored
    since_s: float = field(default_factory=time.monotonic)


class Backlog:
    def __init__(self, spec: StreamSpec, max_delay_s: float) -> None:
        self._mode = spec.mode
        self._max_delay_s = max_delay_s
        self._longest_s = max_delay_s + _SPARE_WINDOWS * spec.profile.window.every_s
        self._waiting: deque[_Waiting] = deque()
        self._changed, self._taken = asyncio.Event(), asyncio.Event()
        self._ticket = QueueTicket(spec.client)
        self._closed = self._has_dropped = self._outruns_clock = False

    @property
    def is_live(self) -> bool:
        return self._mode.is_live(outruns_clock=self._outruns_clock)

    @property
    def priority(self) -> Priority:
        return Priority.SCORING if self.is_live else Priority.RECORDING

    def put(self, item: Window | Unscored) -> bool:
        """Whether any window has been dropped since the last was put."""
        self._waiting.append(_Waiting(item))
        self._changed.set()
        self._drop(behind_s=self._max_delay_s - TOLERANCE_S)
        has_dropped, self._has_dropped = self._has_dropped, False
        return has_dropped

    async def room(self) -> None:
        """A source that outruns the clock is made to wait, and loses nothing."""
        while self._mode.can_wait and self._is_full():
            self._outruns_clock = True
            self._taken.clear()
            await self._taken.wait()

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def __aiter__(self) -> AsyncIterator[Turn | Unscored]:
        """In order of time. A window whose ticket lapses is given again, unless a newer one has come."""
        while not self._closed or self._waiting:
            await self._changed.wait()
            self._changed.clear()
            while self._waiting:
                waiting = self._waiting.popleft()
                self._taken.set()
                self._outruns_clock &= bool(self._waiting)  # Otherwise the model has caught up.
                if isinstance(waiting.item, Unscored):
                    yield waiting.item
                    continue
                self._ticket = self._ticket_for(waiting)
                yield Turn(waiting.item.at_one_size(), self._ticket)
                if self._ticket.lapse:
                    self._waiting.appendleft(waiting)
                    self._drop(behind_s=TOLERANCE_S)

    def _ticket_for(self, waiting: _Waiting) -> QueueTicket:
        last, now_s = self._ticket, time.time()
        if not self.is_live:
            return QueueTicket(last.client)
        patience_s = self._max_delay_s - (time.monotonic() - waiting.since_s)
        if last.lapse and last.lapse.was_next:  # Otherwise a model with long steps might never begin a window.
            patience_s = math.inf
        return QueueTicket(last.client, last.since_s if last.lapse else now_s, now_s + patience_s)

    def _windows(self) -> list[_Waiting]:
        return [waiting for waiting in self._waiting if isinstance(waiting.item, Window)]

    def _drop(self, behind_s: float) -> None:
        """Every live window that is at least that far behind the newest."""
        windows = self._windows()
        for waiting in windows[:-1]:
            video_s = windows[-1].item.end_s - waiting.item.end_s
            came_fast = video_s > _FASTEST_LIVE_PACE * (windows[-1].since_s - waiting.since_s)
            if video_s >= behind_s and self._mode.is_live(outruns_clock=self._outruns_clock or came_fast):
                waiting.item, self._has_dropped = Unscored(waiting.item.start_s, waiting.item.end_s, "dropped"), True

    def _is_full(self) -> bool:
        ends = [waiting.item.end_s for waiting in self._windows()]
        return len(self._waiting) >= _UNSENT_DECISIONS or (bool(ends) and ends[-1] - ends[0] > self._longest_s)
