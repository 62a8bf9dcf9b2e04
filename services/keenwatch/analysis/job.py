"""One stream's analysis: its settings, the stages that it calls, and where its events go."""

import asyncio
import hashlib
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from keenwatch.analysis.scoring.embeddings import Embeddings
from keenwatch.analysis.windows import Window
from keenwatch.config.camera import Camera
from keenwatch.config.profile import Profile
from keenwatch.core.methods.calibration import Learned
from keenwatch.core.priorities import Priority
from keenwatch.core.stream_state import Checkpoint, Inheritance
from keenwatch.core.telemetry.tracing import Traces, elapsed, traceparent
from keenwatch.models.tickets import QueueTicket, holding
from keenwatch.stages.building import Stages
from keenwatch.stages.messages import GlanceRequest
from keenwatch.video.pictures import Picture, without_regions
from keenwatch.video.reader import Frame
from keenwatch.video.sampler import Sample, Sampler
from keenwatch_client.v1 import keenwatch_pb2 as pb

_UNREAD_STEPS = 64
_arrived_s = ContextVar("arrived_s", default=0.0)


@dataclass
class Step:
    """Events that are stored together or not at all, and the state that they leave the stream in."""

    events: list[pb.Event] = field(default_factory=list)
    checkpoint: Checkpoint | None = None


@dataclass
class Job:
    stream: str
    profile: Profile
    camera: Camera
    stages: Stages
    scores_only: bool = False
    live: bool | None = None
    """What a client that pushes frames has said about them."""
    source: str = ""
    """Changes when a camera does."""
    client: str = ""
    """The connection that brought it, if any."""

    def __post_init__(self) -> None:
        self.embeddings = Embeddings(self.stages.encoder)
        self._steps: asyncio.Queue[Step | None] = asyncio.Queue(_UNREAD_STEPS)
        self._gathering: Step | None = None
        self.priority = Priority.SCORING
        self.ticket = QueueTicket(self.client)
        """For the window that is being decided. A backlog makes a new one for each."""
        self.inherited = Inheritance()
        """A host that takes a stream over sets it before the first window."""
        self.traces = Traces(self.stream)
        self.learned: dict[str, Learned] = {}
        """Baselines by question. A camera's host hands them on from one job to the next."""
        self.on_picture: Callable[[float, Picture], None] = lambda time_s, picture: None
        """Called in the decoding thread. A host sets it to keep pictures for clips."""

    @cached_property
    def basis(self) -> str:
        settings = self.profile.model_dump_json() + self.camera.model_dump_json() + self.source
        return hashlib.sha256(settings.encode()).hexdigest()[:16]

    def render(self, frame: Frame) -> Picture:
        picture = without_regions(frame.render(self.profile.sampling.max_pixels), self.camera.ignore)
        self.on_picture(frame.time_s, picture)
        return picture

    def sampler(self) -> Sampler:
        sampling = self.profile.sampling
        return Sampler(1 / sampling.per_second, self.render, by_frames=sampling.by_frames)

    async def glance(self, window: Window, priority: Priority) -> float:
        """The raw margin."""
        assert self.profile.glance
        (margin,) = await self.stages.encoder.glance(
            [GlanceRequest(window.spread(self.profile.glance.frames), priority)]
        )
        return margin

    async def emit(self, **kind: Any) -> None:
        cause = pb.Cause(traceparent=traceparent(), arrived_s=_arrived_s.get())
        event = pb.Event(stream=self.stream, cause=cause, **kind)
        if self._gathering:
            self._gathering.events.append(event)
        else:
            await self._steps.put(Step([event]))

    @asynccontextmanager
    async def step(self) -> AsyncIterator[Step]:
        """Gathers what is emitted meanwhile."""
        step = self._gathering = Step()
        try:
            yield step
        finally:
            self._gathering = None
        await self._steps.put(step)

    @contextmanager
    def deciding(self, newest: Sample) -> Iterator[None]:
        """A decision's trace, which starts when its newest frame arrived. The block ends early if the ticket lapses."""
        with self.traces.new("decision", newest.arrived_s), holding(self.ticket):
            elapsed("decode", newest.arrived_s, newest.decoded_s)
            elapsed("queue", newest.decoded_s, time.time())
            outside = _arrived_s.set(newest.arrived_s)
            try:
                yield
            finally:
                _arrived_s.reset(outside)

    def pulse(self) -> None:
        """Wakes whoever waits for the next step."""
        if self._steps.empty():
            self._steps.put_nowait(Step())

    async def events(self, work: "Work") -> AsyncGenerator[pb.Event, None]:
        async with aclosing(self.steps(work)) as steps:
            async for step in steps:
                for event in step.events:
                    yield event

    async def steps(self, work: "Work", pulse_s: float | None = None) -> AsyncGenerator[Step, None]:
        """Run the work and yield what it emits, or an empty step after `pulse_s`. Closing this cancels the work."""

        async def run() -> None:
            try:
                with holding(QueueTicket(self.client)):
                    await work(self)
            finally:
                if not task.cancelling():
                    await self._steps.put(None)

        task: asyncio.Task[None] = asyncio.create_task(run())
        try:
            while (step := await self._next_step(pulse_s)) is not None:
                yield step
            await task
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _next_step(self, pulse_s: float | None) -> Step | None:
        try:
            async with asyncio.timeout(pulse_s):
                return await self._steps.get()
        except TimeoutError:
            return Step()


Work = Callable[[Job], Awaitable[None]]
