"""Samples from a file, and from the frames that a client pushes."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from keenwatch.analysis.spec import OnPicture, StreamSpec
from keenwatch.analysis.windows import Window, WindowCutter
from keenwatch.core.stream_state import Place
from keenwatch.core.threads import each_in_thread, in_thread
from keenwatch.video.pushed import PushedFrames
from keenwatch.video.reader import VideoFile
from keenwatch.video.sampler import Sample

_SAMPLES_AT_ONCE = 4


def file_samples(spec: StreamSpec, video: VideoFile) -> AsyncIterator[Sample]:
    return each_in_thread(spec.sampler().over(video))


async def file_windows(spec: StreamSpec, path: Path) -> AsyncIterator[Window]:
    cutter = WindowCutter(spec.profile)
    with await in_thread(partial(VideoFile, path)) as video:
        async for sample in file_samples(spec, video):
            if window := cutter.push(sample):
                yield window


async def pushed_samples(
    spec: StreamSpec, batches: AsyncIterator[bytes], place: Place | None = None, on_picture: OnPicture | None = None
) -> AsyncIterator[Sample]:
    """From the start of the stream, or from the `place` where its last owner left it."""
    sampler, frames, first = spec.sampler(on_picture), PushedFrames(1 / spec.profile.sampling.per_second), 0
    if place:
        sampler.resume(place)
        first = 2**64 if place.is_end else place.sequence
    async for batch in batches:
        fresh = (frame for frame in frames.read(batch) if frame.sequence >= first)
        samples = (sample for frame in fresh for sample in sampler.push(frame))
        async for sample in each_in_thread(samples, _SAMPLES_AT_ONCE):
            yield sample
    async for sample in each_in_thread(sampler.finish()):
        yield sample
