"""Measurements that any stage may make. A replica sends its own back with its answers, until a Coordinator has them."""

from collections import deque
from collections.abc import Callable
from typing import Literal

from keenwatch.core.telemetry import metrics

Name = Literal["stage_seconds", "stage_errors", "batch_size", "embedding_cache"]
Observation = tuple[Name, float, tuple[str, ...]]

_RECORDERS: dict[Name, Callable[..., Callable[[float], None]]] = {
    "stage_seconds": lambda *labels: metrics.stage_time.labels(*labels).observe,
    "stage_errors": lambda *labels: metrics.stage_errors.labels(*labels).inc,
    "batch_size": lambda *labels: metrics.batch_size.labels(*labels).observe,
    "embedding_cache": lambda *labels: metrics.embeddings.labels(*labels).inc,
}
_unsent: deque[Observation] | None = None


def observe(name: Name, value: float, *labels: str) -> None:
    if _unsent is None:
        _RECORDERS[name](*labels)(value)
    else:
        _unsent.append((name, value, labels))


def keep_for_callers() -> None:
    """In a process that nobody scrapes."""
    global _unsent
    _unsent = deque(maxlen=4096)


def take_unsent() -> list[Observation]:
    return [_unsent.popleft() for _ in range(len(_unsent))] if _unsent else []
