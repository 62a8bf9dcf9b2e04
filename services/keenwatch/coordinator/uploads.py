"""Recordings that go on being analysed after whoever uploaded them has left."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from contextvars import Context

from keenwatch.coordinator.calls import Calls
from keenwatch.core.errors import InputError
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_AT_ONCE = 2  # The rest wait, so that the first results come soon and few decoders are open.


class Uploads:
    def __init__(self, calls: Calls) -> None:
        self._calls, self._turns = calls, asyncio.Semaphore(_AT_ONCE)
        self._running: set[asyncio.Task[None]] = set()

    async def take(self, options: pb.StreamOptions, chunks: AsyncIterator[bytes]) -> None:
        """Returns once the file is in and listed. What comes of it is then in the store."""
        listed = asyncio.get_running_loop().create_future()
        events = self._calls.upload(options, chunks, "console", self._turns)
        task = asyncio.create_task(_analyze(events, listed), context=Context())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            await listed
        except asyncio.CancelledError:
            task.cancel()
            raise

    async def stop(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


async def _analyze(events: AsyncGenerator[pb.Event, None], listed: asyncio.Future[None]) -> None:
    try:
        async with aclosing(events):
            async for _ in events:
                if not listed.done():
                    listed.set_result(None)
    except Exception as error:
        if not listed.done():
            listed.set_exception(error)
        elif not isinstance(error, InputError):
            logger.exception("The analysis of an upload failed")
    finally:
        listed.cancel()
