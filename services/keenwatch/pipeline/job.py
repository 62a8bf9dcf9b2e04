"""One stream's analysis: its settings, the stages that it calls, and where its events go."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from keenwatch.methods.calibration import Learned
from keenwatch.pipeline.embeddings import Embeddings
from keenwatch.pipeline.stages import Stages
from keenwatch.profiles.camera import Camera
from keenwatch.profiles.schema import Profile
from keenwatch.telemetry.tracing import Traces, elapsed, traceparent
from keenwatch.video.pictures import Picture, without_regions
from keenwatch.video.reader import Frame
from keenwatch.video.sampler import Sample, Sampler
from keenwatch_client.v1 import keenwatch_pb2 as pb

_UNREAD_EVENTS = 64
_arrived_s = ContextVar("arrived_s", default=0.0)


@dataclass
class Job:
    stream: str
    profile: Profile
    camera: Camera
    stages: Stages
    scores_only: bool = False

    def __post_init__(self) -> None:
        self.embeddings = Embeddings(self.stages.encoder)
        self._events: asyncio.Queue[pb.Event | None] = asyncio.Queue(_UNREAD_EVENTS)
        self.traces = Traces(self.stream)
        self.learned: dict[str, Learned] = {}
        """Baselines by question. A camera's host hands them on from one job to the next."""
        self.on_picture: Callable[[float, Picture], None] = lambda time_s, picture: None
        """Called in the decoding thread. A host sets it to keep pictures for clips."""

    def render(self, frame: Frame) -> Picture:
        picture = without_regions(frame.render(self.profile.sampling.max_pixels), self.camera.ignore)
        self.on_picture(frame.time_s, picture)
        return picture

    def sampler(self) -> Sampler:
        sampling = self.profile.sampling
        return Sampler(1 / sampling.per_second, self.render, by_frames=sampling.by_frames)

    async def emit(self, **kind: Any) -> None:
        cause = pb.Cause(traceparent=traceparent(), arrived_s=_arrived_s.get())
        await self._events.put(pb.Event(stream=self.stream, cause=cause, **kind))

    @contextmanager
    def deciding(self, newest: Sample) -> Iterator[None]:
        """A decision's trace, which starts when its newest frame arrived."""
        with self.traces.new("decision", newest.arrived_s):
            elapsed("decode", newest.arrived_s, newest.decoded_s)
            elapsed("queue", newest.decoded_s, time.time())
            outside = _arrived_s.set(newest.arrived_s)
            try:
                yield
            finally:
                _arrived_s.reset(outside)

    async def events(self, work: Callable[["Job"], Awaitable[None]]) -> AsyncGenerator[pb.Event, None]:
        """Run the work and yield what it emits. Closing the generator cancels the work."""

        async def run() -> None:
            try:
                await work(self)
            finally:
                if not task.cancelling():
                    await self._events.put(None)

        task: asyncio.Task[None] = asyncio.create_task(run())
        try:
            while (event := await self._events.get()) is not None:
                yield event
            await task
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
