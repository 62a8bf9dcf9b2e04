"""Score a stream causally: samples in; decisions, incidents and health out."""

import asyncio
from collections.abc import AsyncIterator, Callable

from keenwatch.methods.scene import HealthMonitor
from keenwatch.pipeline.desk import Desk
from keenwatch.pipeline.incident import Incident
from keenwatch.pipeline.job import Job
from keenwatch.pipeline.propositions import PropositionScorer, Scored
from keenwatch.pipeline.threads import each_in_thread
from keenwatch.pipeline.windows import Window, WindowCutter
from keenwatch.video.pushed import PushedFrames
from keenwatch.video.sampler import Sample
from keenwatch_client.v1 import keenwatch_pb2 as pb

_HEALTH = {"ok": pb.Health.STATE_OK, "covered": pb.Health.STATE_COVERED, "frozen": pb.Health.STATE_FROZEN}


async def score_stream(
    job: Job, samples: AsyncIterator[Sample], *, patient: bool, on_scored: Callable[[Scored], None] = lambda _: None
) -> Incident | None:
    return await score_windows(job, checked_windows(job, samples), patient=patient, on_scored=on_scored)


async def checked_windows(job: Job, samples: AsyncIterator[Sample]) -> AsyncIterator[Window]:
    """Emits the picture's health on the way."""
    cutter, health = WindowCutter(job.profile), HealthMonitor()
    async for sample in samples:
        if state := health.step(sample.time_s, sample.thumbnail):
            await job.emit(health=pb.Health(time_s=sample.time_s, state=_HEALTH[state]))
        if window := cutter.push(sample):
            yield window


async def score_windows(
    job: Job, windows: AsyncIterator[Window], *, patient: bool, on_scored: Callable[[Scored], None] = lambda _: None
) -> Incident | None:
    """Returns once every incident is closed and reviewed, with the strongest one that stands."""
    desks = [Desk(job, channel, patient=patient) for channel in ("", *job.camera.rules)]
    scorer = PropositionScorer(job)
    try:
        async with asyncio.TaskGroup() as group:
            reviewers = [group.create_task(desk.work()) for desk in desks]
            async for window in windows:
                with job.deciding(window.shown[-1]):
                    scored = await scorer.score(window, learn=not any(desk.is_open for desk in desks))
                    await job.emit(decision=scored.message())
                    on_scored(scored)
                    for desk in desks:
                        await desk.step(scored)
            for desk in desks:
                await desk.finish()
            for reviewer in reviewers:
                reviewer.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return max(filter(None, (desk.strongest for desk in desks)), key=lambda i: i.episode.peak, default=None)


async def analyze_frames(job: Job, batches: AsyncIterator[bytes]) -> None:
    async def samples() -> AsyncIterator[Sample]:
        frames, sampler = PushedFrames(1 / job.profile.sampling.per_second), job.sampler()
        async for batch in batches:
            async for sample in each_in_thread(s for frame in frames.read(batch) for s in sampler.push(frame)):
                yield sample
        async for sample in each_in_thread(sampler.finish()):
            yield sample

    await score_stream(job, samples(), patient=False)
