"""A stage call across the cluster: one Arrow record batch in, and one out."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, TypeVar, cast, get_args, get_type_hints

from ray.serve.handle import DeploymentHandle

from keenwatch.serving.hooks import over_grpc
from keenwatch.stages.arrow import from_bytes, to_bytes

Stage = TypeVar("Stage")


@cache
def _message_types(stage: type, method: str) -> tuple[Any, Any]:
    hints = get_type_hints(getattr(stage, method))
    return get_args(hints["requests"])[0], get_args(hints["return"])[0]


class StageHost:
    """The replica's side. A subclass builds `stage`."""

    stage: object

    async def call(self, method: str, batch: bytes) -> bytes:
        request_type, result_type = _message_types(type(self.stage), method)  # type: ignore[arg-type]
        return to_bytes(await getattr(self.stage, method)(from_bytes(batch, request_type)), result_type)


class _StandIn:
    def __init__(self, stage: type, handle: DeploymentHandle[Any]) -> None:
        self._stage = stage
        self._call = over_grpc(handle).options(method_name="call")

    def __getattr__(self, method: str) -> Callable[[Sequence[Any]], Awaitable[list[Any]]]:
        request_type, result_type = _message_types(self._stage, method)

        async def call(requests: Sequence[Any]) -> list[Any]:
            response: Any = self._call.remote(method, to_bytes(requests, request_type))
            try:
                return from_bytes(await response, result_type)
            except BaseException:
                response.cancel()  # So that a cancelled stream's work leaves the stage's queue.
                raise

        return call


def remote(stage: type[Stage], handle: DeploymentHandle[Any]) -> Stage:
    """The caller's side: an object with the stage's own methods."""
    return cast(Stage, _StandIn(stage, handle))
