"""A camera's windows that wait for the model. Stale ones are dropped, so delay stays bounded.

Each camera has one window with the model at a time, and the stages serve calls in order, so cameras take turns.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace

from keenwatch.pipeline.job import Job
from keenwatch.pipeline.windows import Window
from keenwatch.video.pictures import resized_like
from keenwatch.video.sampler import Sample
from keenwatch_client.v1 import keenwatch_pb2 as pb


@dataclass
class _Waiting:
    window: Window | None
    """None once it will not be scored. `decision` then stands for it."""
    decision: pb.Decision


class Backlog:
    def __init__(self, job: Job, max_delay_s: float, on_drained: Callable[[], None]) -> None:
        self._job = job
        self._max_delay_s = max_delay_s
        self._waiting: deque[_Waiting] = deque()
        self._changed = asyncio.Event()
        self._closed = False
        self._on_drained = on_drained

    def put(self, window: Window) -> bool:
        """Whether this pushed an older window out."""
        has_new_frame = window.interval[0].frame != window.interval[-1].frame
        status = pb.Decision.STATUS_DROPPED if has_new_frame else pb.Decision.STATUS_GAP
        unscored = pb.Decision(start_s=window.start_s, end_s=window.end_s, status=status)
        stale = [w for w in self._waiting if w.window and w.window.end_s <= window.end_s - self._max_delay_s + 1e-3]
        for waiting in stale:
            waiting.window = None
        self._waiting.append(_Waiting(window if has_new_frame else None, unscored))
        self._changed.set()
        return bool(stale)

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def __aiter__(self) -> AsyncIterator[Window]:
        """Emits the decisions that stand for unscored windows as it comes to them, which keeps decisions in order."""
        while not self._closed or self._waiting:
            await self._changed.wait()
            self._changed.clear()
            while self._waiting:
                waiting = self._waiting.popleft()
                if waiting.window:
                    yield _one_size(waiting.window)
                else:
                    await self._job.emit(decision=waiting.decision)
        self._on_drained()


def _one_size(window: Window) -> Window:
    """The camera's resolution may have changed inside the window, and its frames are compared with each other."""
    newest = window.shown[-1].picture

    def fit(sample: Sample) -> Sample:
        same = sample.picture.shape == newest.shape
        return sample if same else replace(sample, picture=resized_like(sample.picture, newest))

    return replace(window, shown=tuple(map(fit, window.shown)), interval=tuple(map(fit, window.interval)))
