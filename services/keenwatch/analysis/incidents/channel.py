"""IntraTR on a stream: open and close one channel's incidents at once, and review them off the scoring path."""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from keenwatch.analysis.incidents.explanation import explain, find_tags, spread
from keenwatch.analysis.incidents.incident import Incident
from keenwatch.analysis.job import Job
from keenwatch.analysis.scoring.scorer import PropositionScorer, Scored
from keenwatch.core.methods.incidents import Episode, IncidentTracker
from keenwatch.core.methods.intratr import is_doubtful, suspicious_stretch
from keenwatch.core.methods.see import logit, sigmoid
from keenwatch.core.stream_state import Course
from keenwatch.stages.messages import Shot
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_WAITING_REVIEWS = 4  # Each holds frames, so a stalled stage must not collect them without end.
_Change = pb.IncidentUpdate


@dataclass(frozen=True)
class _Evidence:
    """W: the most suspicious stretch."""

    kept: Sequence[Scored]
    probabilities: Sequence[float]

    @property
    def surrogate(self) -> float:
        return sum(self.probabilities) / len(self.probabilities)

    def shots(self, count: int) -> list[Shot]:
        peak = self.kept[self.probabilities.index(max(self.probabilities))]
        return [
            Shot(
                s.window.end_s,
                s.window.shown[-1].picture,
                s.images[-1] if s.images else None,
                tuple(x.picture for x in s.window.interval[:-1]),
            )
            for s in spread(self.kept, count, peak)
        ]


class Desk:
    def __init__(self, job: Job, channel: str, *, patient: bool) -> None:
        """A `patient` desk, for a recording, lets scoring wait when reviews fall behind. A live one skips reviews."""
        self._job = job
        self._channel = channel
        self._patient = patient
        self._settings = job.profile.review
        self._tracker = IncidentTracker(job.profile.incidents)
        self._recent: deque[Scored] = deque()
        self._reviews: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue(_WAITING_REVIEWS)
        self._current: Incident | None = None
        self._reviewed_surrogate = self._reviewed_s = 0.0
        self._last_opened_s = self._last_near_miss_s = -math.inf
        self._now_s = 0.0
        self._finished = False
        self.strongest: Incident | None = None
        """Of the incidents that reviews have let stand, or of all of them where there are no reviews."""
        for announced in job.inherited.incidents:
            if announced.rule == channel:
                self._resume(announced)

    @property
    def is_open(self) -> bool:
        return self._current is not None

    @property
    def courses(self) -> dict[str, Course]:
        if (incident := self._current) is None:
            return {}
        return {incident.message.id: Course(incident.episode.end_s, incident.episode.peak, self._reviewed_surrogate)}

    async def step(self, scored: Scored) -> None:
        self._now_s = scored.window.end_s
        self._recent.append(scored)
        while self._recent[0].window.end_s < self._kept_since_s:
            self._recent.popleft()
        opened, closed = self._tracker.step(scored.window.start_s, self._now_s, scored.scores[self._channel])
        if opened:
            await self._open(Incident(self._job, opened, self._channel))
        if closed:
            await self._close()
        elif self._current is None:
            await self._consider_near_miss()
        elif self._now_s - self._reviewed_s >= self._settings.stretch_s:
            await self._consider_review(self._current)

    async def finish(self) -> None:
        self._finished = True
        if self._tracker.finish():
            await self._close()
        await self._reviews.join()

    async def work(self) -> None:
        """Run reviews one after another, until cancelled."""
        while True:
            review = await self._reviews.get()
            try:
                with self._job.traces.new("review"):
                    async with asyncio.timeout(None if self._patient else self._settings.timeout_s):
                        await review()
            except Exception:
                if self._patient:
                    raise
                logger.exception("A review on %r failed; its incident stays as it was", self._job.stream)
            self._reviews.task_done()

    @property
    def _kept_since_s(self) -> float:
        """Enough to hold every stretch since the last review, however many windows have been dropped since."""
        stretch_s = self._settings.stretch_s
        if self._current is None:
            return self._now_s - stretch_s
        return min(self._now_s - 2 * stretch_s - self._job.profile.incidents.hold_s, self._reviewed_s)

    def _resume(self, announced: pb.Incident) -> None:
        checkpoint = self._job.inherited.checkpoint
        course = checkpoint.courses.get(announced.id) if checkpoint else None
        course = course or Course(announced.end_s, logit(announced.peak), 0)
        episode = self._tracker.open = Episode(announced.start_s, course.end_s, announced.opened_s, course.peak)
        self._current = Incident(self._job, episode, self._channel)
        self._current.message.CopyFrom(announced)
        self._last_opened_s, self._reviewed_s = episode.opened_s, episode.start_s
        if announced.verdict != pb.Incident.VERDICT_UNREVIEWED:  # Otherwise its review was lost with its owner.
            self._reviewed_surrogate = course.reviewed_surrogate

    async def _open(self, incident: Incident, surrogate: float = 0.0) -> None:
        self._current, self._last_opened_s = incident, self._now_s
        self._reviewed_surrogate, self._reviewed_s = surrogate, incident.episode.start_s
        await incident.announce(_Change.CHANGE_OPENED)

    async def _close(self) -> None:
        assert self._current is not None
        incident, self._current = self._current, None
        await incident.announce(_Change.CHANGE_CLOSED)
        await self._consider_review(incident)
        if self._job.scores_only:
            self._rank(incident)
        self._recent.clear()

    def _rank(self, incident: Incident) -> None:
        if incident.stands and (self.strongest is None or incident.episode.peak > self.strongest.episode.peak):
            self.strongest = incident

    def _evidence(self, kept: Sequence[Scored]) -> _Evidence:
        starts = [scored.window.start_s for scored in kept]
        probabilities = [sigmoid(scored.scores[self._channel]) for scored in kept]
        stretch = suspicious_stretch(starts, probabilities, kept[-1].window.end_s, self._settings.stretch_s)
        inside = [i for i, scored in enumerate(kept) if stretch.start < scored.window.end_s and starts[i] < stretch.end]
        return _Evidence([kept[i] for i in inside or [0]], [probabilities[i] for i in inside or [0]])

    async def _consider_review(self, incident: Incident) -> None:
        """Review a new incident, or one that has become clearly stronger since its last review."""
        self._reviewed_s = self._now_s
        # The quiet tail that only keeps an incident open would dilute its surrogate.
        alarming = [s.window.end_s for s in self._recent if s.scores[self._channel] > 0]
        if self._job.scores_only or not alarming:
            return
        evidence = self._evidence([s for s in self._recent if alarming[0] <= s.window.end_s <= alarming[-1]])
        stronger = evidence.surrogate > self._reviewed_surrogate + self._settings.stream_margin
        if stronger and await self._submit(partial(self._review, incident, evidence)):
            self._reviewed_surrogate = evidence.surrogate

    async def _consider_near_miss(self) -> None:
        due = self._now_s - self._last_near_miss_s >= self._settings.near_miss_every_s
        if self._job.scores_only or not self._settings.second_look or not due:
            return
        run: list[Scored] = []
        for scored in reversed(self._recent):
            if sigmoid(scored.scores[self._channel]) < 0.5 - self._settings.stream_margin:
                break
            run.insert(0, scored)
        if len(run) >= 2 and await self._submit(partial(self._review_near_miss, self._evidence(run))):
            self._last_near_miss_s = self._now_s

    async def _submit(self, review: Callable[[], Awaitable[None]]) -> bool:
        if self._reviews.full() and not self._patient:
            logger.warning("Reviews on %r are behind; one is skipped", self._job.stream)
            return False
        await self._reviews.put(review)
        return True

    async def _review(self, incident: Incident, evidence: _Evidence) -> None:
        tags = await self._tags(evidence)
        probabilities = evidence.probabilities
        doubtful = evidence.surrogate < 0.5 or is_doubtful(evidence.surrogate, probabilities, self._settings.margin)
        stands = True
        if doubtful and self._settings.second_look and incident.message.verdict != pb.Incident.VERDICT_CONFIRMED:
            stands = (await self._second_look(evidence, tags) if tags else evidence).surrogate > 0.5
        incident.message.verdict = pb.Incident.VERDICT_CONFIRMED if stands else pb.Incident.VERDICT_DISMISSED
        await self._complete(incident, evidence, tags)

    async def _review_near_miss(self, evidence: _Evidence) -> None:
        tags = await self._tags(evidence)
        if not tags or (second := await self._second_look(evidence, tags)).surrogate <= 0.5:
            return
        start_s, end_s = evidence.kept[0].window.start_s, evidence.kept[-1].window.end_s
        hold_s = self._job.profile.incidents.hold_s
        if end_s <= self._last_opened_s <= end_s + hold_s:
            return  # The same event has raised an incident by itself meanwhile.
        episode = Episode(start_s, end_s, self._now_s, max(s.scores[self._channel] for s in second.kept))
        incident = Incident(self._job, episode, self._channel)
        incident.message.verdict = pb.Incident.VERDICT_CONFIRMED
        if self._current is None and not self._finished and self._now_s < end_s + hold_s:
            self._tracker.open = episode
            await self._open(incident, second.surrogate)
        else:
            await incident.announce(_Change.CHANGE_OPENED)
            await incident.announce(_Change.CHANGE_CLOSED)
        await self._complete(incident, second, tags)

    async def _tags(self, evidence: _Evidence) -> tuple[str, ...]:
        if self._channel:
            return (self._job.camera.rules[self._channel],)
        return await find_tags(
            self._job, evidence.shots(self._settings.tag_frames), alarmed=max(evidence.probabilities) > 0.5
        )

    async def _second_look(self, evidence: _Evidence, tags: Sequence[str]) -> _Evidence:
        again = await PropositionScorer(self._job, tags).score_again(evidence.kept)
        return self._evidence(again)

    async def _complete(self, incident: Incident, evidence: _Evidence, tags: Sequence[str]) -> None:
        incident.message.tags[:] = tags
        if incident.stands:
            located, described = map(evidence.shots, (self._settings.box_frames, self._settings.describe_frames))
            (await explain(self._job, located, described, tags)).write_to(incident.message)
        self._rank(incident)
        await incident.announce(_Change.CHANGE_REVIEWED)
