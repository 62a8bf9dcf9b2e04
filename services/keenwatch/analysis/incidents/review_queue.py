"""A stream's reviews, which run one after another and off the scoring path."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from keenwatch.analysis.spec import StreamSpec
from keenwatch.core.modes import Mode
from keenwatch.core.telemetry.tracing import Traces

logger = logging.getLogger(__name__)

Review = Callable[[], Awaitable[None]]

_WAITING_REVIEWS = 4  # For each channel. A review holds frames, so a stalled stage must not collect them without end.


class ReviewQueue:
    def __init__(self, spec: StreamSpec, traces: Traces) -> None:
        self._spec, self._traces = spec, traces
        self._waiting: asyncio.Queue[Review] = asyncio.Queue(_WAITING_REVIEWS * (1 + len(spec.camera.rules)))

    async def submit(self, review: Review) -> None:
        if self._waiting.full() and self._spec.mode is not Mode.FILE:
            logger.warning("Reviews on %r are behind; one is skipped", self._spec.name)
        else:
            await self._waiting.put(review)

    async def join(self) -> None:
        await self._waiting.join()

    async def work(self) -> None:
        """Until cancelled."""
        is_file = self._spec.mode is Mode.FILE
        while True:
            review = await self._waiting.get()
            try:
                with self._traces.new("review"):
                    async with asyncio.timeout(None if is_file else self._spec.profile.review.timeout_s):
                        await review()
            except Exception:
                if is_file:
                    raise
                logger.exception("A review on %r failed; its incident stays as it was", self._spec.name)
            self._waiting.task_done()
