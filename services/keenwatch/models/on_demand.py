"""A model that is loaded only once something needs it."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from typing import Generic, TypeVar

from keenwatch.models.progress import CALLS

Model = TypeVar("Model")

_BEAT_S = 0.5


class OnDemand(Generic[Model]):
    def __init__(self, load: Callable[[], Model], kept_s: float | None = None) -> None:
        """With `kept_s`, it is dropped once it has not been asked for in that long."""
        self._load, self.kept_s = load, kept_s
        self._loading: asyncio.Task[Model] | None = None
        self._drop: asyncio.TimerHandle | None = None

    async def get(self) -> Model:
        """It loads beside the models' steps, so a download holds up no camera. A failure is tried again next time."""
        loading = self._loading
        if loading is None or (loading.done() and (loading.cancelled() or loading.exception())):
            loading = self._loading = asyncio.create_task(asyncio.to_thread(self._load), context=Context())
        while not loading.done():
            await asyncio.wait([loading], timeout=_BEAT_S)
            CALLS.advance()  # Or the replica would be taken for hung.
        if self._drop:
            self._drop.cancel()
        if self.kept_s:
            self._drop = asyncio.get_running_loop().call_later(self.kept_s, self._forget)
        return loading.result()

    def _forget(self) -> None:
        self._loading = None
