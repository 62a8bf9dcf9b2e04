"""End the calls of clients that have stopped sending or reading, so that they give up their slots."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TypeVar

from keenwatch.core.errors import IdleError

T = TypeVar("T")


@asynccontextmanager
async def waiting_for_client(idle_s: float, verb: str) -> AsyncIterator[None]:
    """`verb` is "sent" or "read"."""
    try:
        async with asyncio.timeout(idle_s):
            yield
    except TimeoutError:
        raise IdleError(f"the client has {verb} nothing for {idle_s:g} s") from None


async def while_read(responses: AsyncGenerator[T, None], idle_s: float) -> AsyncGenerator[T, None]:
    """The responses are made in a task of their own, since a generator that nobody resumes cannot close itself."""
    made: asyncio.Queue[T | None] = asyncio.Queue()
    room = asyncio.Semaphore(0)

    async def make() -> None:
        try:
            async with aclosing(responses):
                async for response in responses:
                    made.put_nowait(response)
                    async with waiting_for_client(idle_s, "read"):
                        await room.acquire()
        finally:
            made.put_nowait(None)

    making = asyncio.create_task(make())
    try:
        while (response := await made.get()) is not None:
            yield response
            room.release()
        await making
    finally:
        making.cancel()
        await asyncio.gather(making, return_exceptions=True)
