"""Score the frames that a client pushes, from the start of its stream or from where the last owner left it."""

import asyncio
import math
from collections.abc import AsyncIterator

from keenwatch.analysis.backlog import PushedBacklog
from keenwatch.analysis.job import Job
from keenwatch.analysis.session import checked_windows, score_windows
from keenwatch.analysis.windows import Window
from keenwatch.core.threads import each_in_thread
from keenwatch.video.pushed import PushedFrames
from keenwatch.video.sampler import Place, Sample, Sampler


async def analyze_frames(job: Job, batches: AsyncIterator[bytes], max_delay_s: float) -> None:
    sampler, backlog = job.sampler(), PushedBacklog(job, max_delay_s)

    async def receive() -> None:
        decided_s = job.inherited.decided_s
        try:
            async for whole in checked_windows(job, _samples(job, sampler, batches)):
                if window := job.inherited.undecided(whole):
                    if -math.inf < decided_s < window.start_s:  # The client no longer had those frames.
                        backlog.put_gap(decided_s, window.start_s)
                    decided_s = window.end_s
                    backlog.put(window)
                    await backlog.room()
        finally:
            backlog.close()

    async def windows() -> AsyncIterator[Window]:
        async for window in backlog:
            yield window
        await receiving  # A bad frame ends the call only after the decisions that came before it.

    def place_of(window: Window) -> Place:
        return Place(sampler.origin_s, window.shown[0].tick, window.shown[0].frame, window.shown[-1].last)

    receiving = asyncio.create_task(receive())
    try:
        await score_windows(job, windows(), patient=False, place_of=place_of)
    finally:
        receiving.cancel()
        await asyncio.gather(receiving, return_exceptions=True)


async def _samples(job: Job, sampler: Sampler, batches: AsyncIterator[bytes]) -> AsyncIterator[Sample]:
    frames, first = PushedFrames(1 / job.profile.sampling.per_second), 0
    if job.inherited.checkpoint and (place := job.inherited.checkpoint.place):
        sampler.resume(place)
        first = 2**64 if place.is_end else place.sequence
    async for batch in batches:
        fresh = (frame for frame in frames.read(batch) if frame.sequence >= first)
        async for sample in each_in_thread(sample for frame in fresh for sample in sampler.push(frame)):
            yield sample
    async for sample in each_in_thread(sampler.finish()):
        yield sample
