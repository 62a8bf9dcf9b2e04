"""URF-HVAA's first pass: caption the clip around each moment, and rate the caption."""

from collections import deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import numpy as np

from keenwatch.analysis.incidents.explanation import show
from keenwatch.analysis.session import Session
from keenwatch.config.profile import Profile
from keenwatch.core.priorities import Priority
from keenwatch.stages.messages import RateRequest, Shot
from keenwatch.video.sampler import LONGEST_FRAME_S, Sample


@dataclass(frozen=True)
class Clip:
    centre: Sample
    shown: tuple[Sample, ...]
    """Empty where no new picture has come since the last clip's centre."""

    @property
    def moment_s(self) -> float:
        """The time of the frame shown that is nearest the centre."""
        return min(self.shown, key=lambda sample: abs(sample.tick - self.centre.tick)).time_s


class ClipCutter:
    def __init__(self, profile: Profile) -> None:
        captions, ticks = profile.captions, profile.sampling.ticks
        self._frames = captions.frames
        self._every, self._reach = ticks(captions.every_s), ticks(captions.span_s / 2)
        self._grid = ticks(captions.grid_s) if captions.grid_s else 1
        self._ring: deque[Sample] = deque(maxlen=2 * (self._reach + self._grid) + 2)
        self._next_centre = 0
        self._last_frame: int | None = None

    def push(self, sample: Sample) -> list[Clip]:
        """The clips whose last frame has now arrived."""
        if not sample.last:
            self._ring.append(sample)
        newest, clips = self._ring[-1].tick, []
        while self._next_centre + (0 if sample.last else self._reach + self._grid) <= newest:
            centre = self._next_centre
            even = np.linspace(max(0, centre - self._reach), min(newest, centre + self._reach), self._frames)
            # On a shared grid, overlapping clips show the same frames, and each is encoded once.
            ticks = np.unique(np.minimum((even / self._grid).round().astype(int) * self._grid, newest))
            middle = self._at(centre)
            # Another picture that is only held over a pause says nothing about this time.
            shown = [s for s in map(self._at, ticks) if s.age_s <= LONGEST_FRAME_S or s.frame == middle.frame]
            clips.append(Clip(middle, () if middle.frame == self._last_frame else tuple(shown or [middle])))
            self._last_frame = middle.frame
            self._next_centre += self._every
        return clips

    def _at(self, tick: int) -> Sample:
        return self._ring[tick - self._ring[0].tick]


async def caption_clips(session: Session, samples: AsyncIterator[Sample]) -> AsyncIterator[tuple[Clip, str]]:
    """Each clip with its caption, which is empty for a gap."""
    profile = session.spec.profile
    cutter, size = ClipCutter(profile), profile.captions.batch
    waiting: list[Clip] = []
    async for sample in samples:
        waiting += cutter.push(sample)
        while len(waiting) >= size or (waiting and sample.last):
            batch, waiting = waiting[:size], waiting[size:]
            requests = [show(session.spec, [Shot(s.time_s, s.picture) for s in c.shown]) for c in batch if c.shown]
            captions = iter(await session.stages.describer.caption(requests) if requests else ())
            for clip in batch:
                yield clip, next(captions) if clip.shown else ""


async def rate_captions(session: Session, captions: Sequence[str], tags: Sequence[str] = ()) -> list[float]:
    """Each distinct caption is rated once."""
    profile, site_prior = session.spec.profile, session.spec.camera.site_prior
    distinct, size = list(dict.fromkeys(captions)), profile.captions.batch
    ratings: list[float] = []
    for start in range(0, len(distinct), size):
        texts = [profile.prompts.rating(c, site_prior, tags) for c in distinct[start : start + size]]
        ratings += await session.stages.reasoner.rate([RateRequest(text, Priority.RECORDING) for text in texts])
    by_caption = dict(zip(distinct, ratings, strict=True))
    return [by_caption[caption] for caption in captions]
