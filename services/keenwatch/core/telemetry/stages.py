"""Time and trace each call to a stage, from the caller's side."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, cast

from opentelemetry.trace import SpanKind

from keenwatch.core.telemetry import metrics, tracing
from keenwatch.core.telemetry.observations import observe

Stage = TypeVar("Stage")


class _Measured:
    def __init__(self, name: str, stage: object) -> None:
        self._name, self._stage = name, stage
        self._depth = metrics.stage_calls.labels(name)
        observe("stage_errors", 0, name)

    def __getattr__(self, method: str) -> Callable[[Sequence[Any]], Awaitable[Any]]:
        async def call(requests: Sequence[Any]) -> Any:
            started_s = time.perf_counter()
            with (
                tracing.span(f"{self._name}.{method}", SpanKind.CLIENT, requests=len(requests)),
                self._depth.track_inprogress(),
            ):
                try:
                    return await getattr(self._stage, method)(requests)
                except Exception:
                    observe("stage_errors", 1, self._name)
                    raise
                finally:
                    observe("stage_seconds", time.perf_counter() - started_s, self._name, method)

        return call


def measured(name: str, stage: Stage) -> Stage:
    return cast(Stage, _Measured(name, stage))
