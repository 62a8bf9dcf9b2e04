"""Send a stage call again when its replica dies. Stages keep no state, so any replica gives the same answer."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

import grpc
import ray
from ray.exceptions import ObjectLostError, RayActorError
from ray.serve.exceptions import DeploymentUnavailableError

logger = logging.getLogger(__name__)

DEATHS = (RayActorError, ObjectLostError, DeploymentUnavailableError, grpc.aio.AioRpcError)
_WAITS_S = (0, 0.5, 2, 8)  # Few, because the call may itself be what kills replicas.
_SILENCE_S = 5


class _LostNodes:
    """A machine that loses power closes no connection, so a call to it would wait for ever."""

    count = 0
    _counted_s = 0.0

    async def recount(self) -> int:
        if time.monotonic() - self._counted_s > _SILENCE_S / 2:
            self._counted_s = time.monotonic()
            self.count = sum(not node["Alive"] for node in await asyncio.to_thread(ray.nodes))
        return self.count


_lost_nodes = _LostNodes()


async def answer(send: Callable[[], Any]) -> Any:
    """Serve holds a call until there is a replica to take it. The caller's own deadline cancels all of this."""
    waits = iter(_WAITS_S)
    while True:
        lost_before, response = _lost_nodes.count, send()
        result = asyncio.ensure_future(response)
        try:
            while _lost_nodes.count == lost_before:
                if (await asyncio.wait([result], timeout=_SILENCE_S))[0]:
                    return result.result()
                await _lost_nodes.recount()
        except DEATHS:
            if (wait_s := next(waits, None)) is None:
                raise
            logger.warning("A stage died during a call, which is being sent again")
            await asyncio.sleep(wait_s)
        finally:
            _withdraw(response, result)


async def ask(response: Any, patience_s: float) -> Any:
    """The answer to a question that is not worth sending again, or TimeoutError."""
    result = asyncio.ensure_future(response)
    try:
        if not (await asyncio.wait([result], timeout=patience_s))[0]:
            raise TimeoutError
        return result.result()
    finally:
        _withdraw(response, result)


def _withdraw(response: Any, result: asyncio.Future[Any]) -> None:
    if result.cancel():
        result.add_done_callback(lambda ended: ended.cancelled() or ended.exception())  # Serve raises its own.
        response.cancel()  # So that a cancelled stream's work leaves the stage's queue.
