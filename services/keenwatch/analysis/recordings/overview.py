"""IntraTR and InterTC over a whole recording, for either scorer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from keenwatch.analysis.incidents.explanation import Explainer, spread
from keenwatch.analysis.recordings.rewind import Rewind
from keenwatch.analysis.spec import StreamSpec
from keenwatch.core.incident import Finding
from keenwatch.core.methods.intratr import Stretch, is_doubtful, smooth, stretch_length, suspicious_stretch
from keenwatch.stages.building import Stages
from keenwatch.stages.messages import Shot
from keenwatch.video.sampler import PAPER_FPS

Rescore = Callable[[Sequence[str]], Awaitable[Sequence[float]]]
"""Scores the whole recording again, with these tags in the prompt."""


@dataclass(frozen=True)
class Timeline:
    """A recording's scores."""

    starts: Sequence[float]
    probabilities: Sequence[float]
    moments: Sequence[float]
    """For each score, the time of the frame that stands for it."""
    every_s: float
    end_s: float
    frames: int


class Overview:
    def __init__(self, spec: StreamSpec, stages: Stages, rewind: Rewind, timeline: Timeline) -> None:
        self._explainer, self._by_frames = Explainer(spec, stages), spec.profile.sampling.by_frames
        self._rewind = rewind
        self._settings = spec.profile.review
        self._timeline = timeline
        self.tags: Sequence[str] = ()

    async def refine(self, rescore: Rescore | None, known_tags: Sequence[str] | None = None) -> list[float]:
        """IntraTR: tag the most suspicious stretch, score again if it is doubtful, and smooth."""
        stretch, timeline = self._stretch(), self._timeline
        self.tags = await self.tags_between(stretch.start, stretch.end) if known_tags is None else known_tags
        if rescore and self.tags and is_doubtful(stretch.surrogate, timeline.probabilities, self._settings.margin):
            self._timeline = replace(timeline, probabilities=await rescore(self.tags))
        return [*map(float, smooth(self._timeline.probabilities, self._settings.smoothing_s / timeline.every_s))]

    async def describe(self) -> str:
        """InterTC: boxes only where the surrogate passes its gate, then a description of the whole."""
        stretch = self._stretch()
        located = await self._located(stretch.start, stretch.end) if stretch.surrogate > 0.5 else []
        described = await self._shots(0, self._timeline.end_s, self._settings.describe_frames)
        whole = Finding(0, self._timeline.end_s, tuple(self.tags))
        return (await self._explainer.explain(whole, located, described)).description

    async def tags_between(self, start_s: float, end_s: float, *, alarmed: bool = False) -> tuple[str, ...]:
        return await self._explainer.tags(await self._shots(start_s, end_s, self._settings.tag_frames), alarmed=alarmed)

    async def finding_between(self, start_s: float, end_s: float) -> Finding:
        finding = Finding(start_s, end_s, await self.tags_between(start_s, end_s, alarmed=True))
        described = await self._shots(start_s, end_s, self._settings.describe_frames)
        return await self._explainer.explain(finding, await self._located(start_s, end_s), described)

    async def _located(self, start_s: float, end_s: float) -> list[Shot]:
        return await self._shots(start_s, end_s, self._settings.box_frames, nearby=True)

    async def _shots(self, start_s: float, end_s: float, count: int, *, nearby: bool = False) -> list[Shot]:
        timeline = self._timeline
        first = max(0, int(np.searchsorted(timeline.starts, start_s + 1e-6)) - 1)
        inside = range(first, max(first + 1, int(np.searchsorted(timeline.starts, end_s - 1e-6))))
        best = timeline.moments[max(inside, key=timeline.probabilities.__getitem__)]
        # Scored frames are already encoded, so others are read only where more are wanted than were scored.
        times = sorted({timeline.moments[index] for index in inside})
        if count > len(times) and self._by_frames:
            times = [*map(float, np.arange(start_s, end_s, timeline.end_s / timeline.frames))] or times
        return await self._rewind.shots(spread(times, count, best), nearby=nearby)

    def _stretch(self) -> Stretch:
        timeline, cut_short = self._timeline, self._settings.authors_window
        starts, total = timeline.starts, timeline.end_s
        if self._by_frames:
            starts, total = [index * timeline.every_s for index in range(len(starts))], timeline.frames / PAPER_FPS
            total = max(total, starts[-1] + 1 / PAPER_FPS)  # A time-lapse has more scores than its frames account for.
        length = stretch_length(starts[-1] if cut_short else total, self._settings.stretch_s)
        stretch = suspicious_stretch(starts, timeline.probabilities, total, length, cut_short=cut_short)
        start, end = np.interp([stretch.start, stretch.end], [*starts, total], [*timeline.starts, timeline.end_s])
        return Stretch(float(start), float(end), stretch.surrogate)
