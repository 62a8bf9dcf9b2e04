"""Time and trace each call to a stage, from the caller's side."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, cast

from opentelemetry.trace import SpanKind

from keenwatch.core.telemetry import metrics, tracing

Stage = TypeVar("Stage")


class _Measured:
    def __init__(self, name: str, stage: object) -> None:
        self._name, self._stage = name, stage
        self._depth, self._errors = metrics.stage_calls.labels(name), metrics.stage_errors.labels(name)

    def __getattr__(self, method: str) -> Callable[[Sequence[Any]], Awaitable[Any]]:
        async def call(requests: Sequence[Any]) -> Any:
            with (
                tracing.span(f"{self._name}.{method}", SpanKind.CLIENT, requests=len(requests)),
                metrics.stage_time.labels(self._name, method).time(),
                self._depth.track_inprogress(),
                self._errors.count_exceptions(),
            ):
                return await getattr(self._stage, method)(requests)

        return call


def measured(name: str, stage: Stage) -> Stage:
    return cast(Stage, _Measured(name, stage))
