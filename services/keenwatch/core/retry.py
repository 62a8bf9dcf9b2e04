"""Try again for as long as it takes, and say meanwhile what is wrong."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

from keenwatch.core.errors import StoreError

logger = logging.getLogger(__name__)

T = TypeVar("T")


def backoff(first_s: float, longest_s: float) -> Iterator[float]:
    while True:
        yield first_s
        first_s = min(2 * first_s, longest_s)


class Trouble:
    """One part's current error. Only changes are logged, so that a long outage does not fill the log."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.error = ""

    def report(self, error: str) -> None:
        if error != self.error:
            logger.warning("%s: %s", self.name, error or "working again")
        self.error = error

    async def outlast(
        self, attempt: Callable[[], Awaitable[T]], errors: type[Exception] = StoreError, longest_s: float = 5
    ) -> T:
        waits = backoff(0.25, longest_s)
        while True:
            try:
                result = await attempt()
            except errors as error:
                self.report(str(error))
                await asyncio.sleep(next(waits))
            else:
                self.report("")
                return result
