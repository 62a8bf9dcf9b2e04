"""Decoding stays off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import TypeVar

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, a cancelled caller waits for the work, and so can safely close the file after it."""
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


async def each_in_thread(items: Iterator[T]) -> AsyncIterator[T]:
    while (item := await in_thread(partial(next, items, None))) is not None:
        yield item
