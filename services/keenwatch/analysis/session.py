"""Score a stream causally: samples in; decisions, incidents and health out."""

import asyncio
from collections.abc import AsyncIterator, Callable

from keenwatch.analysis.incidents.channel import Desk
from keenwatch.analysis.incidents.incident import Incident
from keenwatch.analysis.job import Job
from keenwatch.analysis.scoring.scorer import PropositionScorer, Scored
from keenwatch.analysis.windows import Window, WindowCutter
from keenwatch.core.methods.scene import HealthMonitor, State
from keenwatch.core.stream_state import Checkpoint
from keenwatch.video.sampler import Place, Sample
from keenwatch_client.v1 import keenwatch_pb2 as pb

_HEALTH: dict[State, "pb.Health.State.ValueType"] = {
    "ok": pb.Health.STATE_OK,
    "covered": pb.Health.STATE_COVERED,
    "frozen": pb.Health.STATE_FROZEN,
}


async def score_stream(
    job: Job, samples: AsyncIterator[Sample], *, patient: bool, on_scored: Callable[[Scored], None] = lambda _: None
) -> Incident | None:
    return await score_windows(job, checked_windows(job, samples), patient=patient, on_scored=on_scored)


async def checked_windows(job: Job, samples: AsyncIterator[Sample]) -> AsyncIterator[Window]:
    """Emits the picture's health on the way."""
    cutter, health = WindowCutter(job.profile), HealthMonitor()
    health.state = next((state for state, told in _HEALTH.items() if told == job.inherited.health), "ok")
    async for sample in samples:
        if state := health.step(sample.time_s, sample.thumbnail):
            await job.emit(health=pb.Health(time_s=sample.time_s, state=_HEALTH[state]))
        if window := cutter.push(sample):
            yield window


async def score_windows(
    job: Job,
    windows: AsyncIterator[Window],
    *,
    patient: bool,
    on_scored: Callable[[Scored], None] = lambda _: None,
    place_of: Callable[[Window], Place | None] = lambda _: None,
) -> Incident | None:
    """Returns once every incident is closed and reviewed, with the strongest one that stands."""
    desks = [Desk(job, channel, patient=patient) for channel in ("", *job.camera.rules)]
    scorer = PropositionScorer(job)
    if inherited := job.inherited.checkpoint:
        scorer.scoring.see.resume(inherited.see)
        job.learned.update(inherited.learned)

    def checkpoint(window: Window) -> Checkpoint:
        courses = {incident_id: course for desk in desks for incident_id, course in desk.courses.items()}
        return Checkpoint(job.basis, scorer.scoring.see.state, dict(job.learned), courses, place_of(window))

    try:
        async with asyncio.TaskGroup() as group:
            reviewers = [group.create_task(desk.work()) for desk in desks]
            async for window in windows:
                with job.deciding(window.shown[-1]):
                    scored = await scorer.score(window, in_incident=any(desk.is_open for desk in desks))
                    async with job.step() as step:
                        await job.emit(decision=scored.message())
                        on_scored(scored)
                        for desk in desks:
                            await desk.step(scored)
                        step.checkpoint = None if patient else checkpoint(window)
            for desk in desks:
                await desk.finish()
            for reviewer in reviewers:
                reviewer.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return max(filter(None, (desk.strongest for desk in desks)), key=lambda i: i.episode.peak, default=None)
