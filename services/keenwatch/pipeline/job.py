"""One stream's analysis: its settings, the stages that it calls, and where its events go."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from keenwatch.methods.calibration import Learned
from keenwatch.pipeline.embeddings import Embeddings
from keenwatch.pipeline.stages import Stages
from keenwatch.profiles.camera import Camera
from keenwatch.profiles.schema import Profile
from keenwatch.video.pictures import Picture, without_regions
from keenwatch.video.reader import Frame
from keenwatch.video.sampler import Sampler
from keenwatch_client.v1 import keenwatch_pb2 as pb

_UNREAD_EVENTS = 64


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
        await self._events.put(pb.Event(stream=self.stream, **kind))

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
