"""Where a session's events go. Whoever hosts the session reads them from here, a step at a time."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from keenwatch.analysis.events import Event, IncidentChange, ReviewChange
from keenwatch.analysis.messages import event_fields
from keenwatch.core.marks import Arrays
from keenwatch.core.stream_state import StreamState
from keenwatch.core.telemetry.tracing import traceparent
from keenwatch_client.v1 import keenwatch_pb2 as pb

Work = Callable[[], Coroutine[Any, Any, None]]

_UNREAD_STEPS = 64


@dataclass(frozen=True)
class Step:
    """Events that are stored together or not at all, and the state that they leave the stream in."""

    events: Sequence[pb.Event] = ()
    state: StreamState | None = None
    reviews: Sequence[ReviewChange] = ()
    moments: Mapping[str, Sequence[Arrays]] = field(default_factory=dict)
    """Of the incidents that have changed, by id."""


class Sink:
    def __init__(self, stream: str) -> None:
        self._stream = stream
        self._unread: deque[Step] = deque()
        self._written, self._read = asyncio.Event(), asyncio.Event()

    async def emit(self, *events: Event, state: StreamState | None = None, arrived_s: float = 0) -> None:
        public = [self._message(event_fields(each), arrived_s) for each in events if not isinstance(each, ReviewChange)]
        changed = [each.incident for each in events if isinstance(each, IncidentChange) and each.incident.moments]
        moments = {incident.id: [moment for _, moment in incident.moments] for incident in changed}
        await self._put(Step(public, state, [each for each in events if isinstance(each, ReviewChange)], moments))

    async def emit_message(self, **fields: Any) -> None:
        """For what has no record of its own, such as a recording's progress."""
        await self._put(Step([self._message(fields, 0)]))

    def pulse(self) -> None:
        """Wakes whoever waits for the next step."""
        self._written.set()

    async def events(self, work: Work) -> AsyncGenerator[pb.Event, None]:
        async with aclosing(self.steps(work)) as steps:
            async for step in steps:
                for event in step.events:
                    yield event

    async def steps(self, work: Work, pulse_s: float | None = None) -> AsyncGenerator[Step, None]:
        """Run the work and yield what it emits, or an empty step after `pulse_s`. Closing this cancels the work."""
        task = asyncio.create_task(work())
        task.add_done_callback(lambda _: self.pulse())
        try:
            while self._unread or not task.done():
                if not self._unread:
                    self._written.clear()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(pulse_s):
                            await self._written.wait()
                self._read.set()
                if self._unread or not task.done():
                    yield self._unread.popleft() if self._unread else Step()
            await task
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def _message(self, fields: dict[str, Any], arrived_s: float) -> pb.Event:
        return pb.Event(stream=self._stream, cause=pb.Cause(traceparent=traceparent(), arrived_s=arrived_s), **fields)

    async def _put(self, step: Step) -> None:
        """The step takes its place before any wait, so that no later state of an incident can pass it."""
        self._unread.append(step)
        self._written.set()
        while len(self._unread) > _UNREAD_STEPS:
            self._read.clear()
            await self._read.wait()
