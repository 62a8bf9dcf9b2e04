"""A stream's reviews, which run one after another and off the scoring path."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from keenwatch.analysis.incidents.channel import ReviewRequest
from keenwatch.analysis.spec import StreamSpec
from keenwatch.core.modes import Mode
from keenwatch.core.telemetry.logs import log_failure
from keenwatch.core.telemetry.tracing import Traces

logger = logging.getLogger(__name__)

Handler = Callable[[ReviewRequest], Awaitable[None]]

_WAITING_REVIEWS = 4  # For each channel. A review holds frames, so a stalled stage must not collect them without end.
_RETRY_WAITS_S = (0.5, 2.0)


class ReviewQueue:
    def __init__(self, spec: StreamSpec, traces: Traces, review: Handler, leave: Handler) -> None:
        """`leave` is given each request that cannot be done now, so that it can be done later from stored frames."""
        self._spec, self._traces, self._review, self._leave = spec, traces, review, leave
        self._waiting: asyncio.Queue[ReviewRequest] = asyncio.Queue(_WAITING_REVIEWS * (1 + len(spec.camera.rules)))

    async def submit(self, request: ReviewRequest, *, is_live: bool) -> None:
        """A stream that is not live waits for room."""
        await (self._leave(request) if is_live and self._waiting.full() else self._waiting.put(request))

    async def join(self) -> None:
        await self._waiting.join()

    async def work(self) -> None:
        """Until cancelled."""
        is_file = self._spec.mode is Mode.FILE  # Someone waits for its results, and must hear if they are not whole.
        while True:
            request = await self._waiting.get()
            try:
                async with asyncio.timeout(None if is_file else self._spec.profile.review.timeout_s):
                    await self._with_retries(request)
            except Exception as error:
                if is_file:
                    raise
                log_failure(logger, error, f"A review on {self._spec.name!r} failed, and is left for later")
                await self._leave(request)
            self._waiting.task_done()

    async def _with_retries(self, request: ReviewRequest) -> None:
        for wait_s in _RETRY_WAITS_S:
            with suppress(Exception):  # Its trace has the error, and the last attempt's is logged.
                return await self._attempt(request)
            await asyncio.sleep(wait_s)
        return await self._attempt(request)

    async def _attempt(self, request: ReviewRequest) -> None:
        with self._traces.new("review"):
            await self._review(request)
