"""Decoding stays off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, a cancelled caller waits for the work, so that its clean-up comes after it."""
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


async def each_in_thread(items: Iterator[T], at_once: int = 1) -> AsyncIterator[T]:
    """Each visit to a thread has a cost, so items that never wait for input can be taken several `at_once`."""
    while True:
        taken: list[T] = []
        failure = None
        try:
            await in_thread(partial(taken.extend, islice(items, at_once)))
        except Exception as error:
            failure = error
        for item in taken:
            yield item
        if failure:
            raise failure
        if len(taken) < at_once:
            return
