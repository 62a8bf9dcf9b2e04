"""Analyse a video file with either scorer, dropping nothing, and sum it up."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from keenwatch.analysis.events import Event, IncidentChange, ReviewChange, Unscored
from keenwatch.analysis.recordings.captions import caption_clips, rate_captions
from keenwatch.analysis.recordings.overview import Overview, Timeline
from keenwatch.analysis.recordings.rewind import Rewind
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.analysis.scoring.scorer import Scorer
from keenwatch.analysis.session import Session
from keenwatch.analysis.sources import file_samples, file_windows
from keenwatch.core.incident import Incident, Stretch
from keenwatch.core.methods.incidents import IncidentTracker
from keenwatch.core.methods.see import logit, sigmoid
from keenwatch.core.priorities import Priority
from keenwatch.core.stream_state import StreamState
from keenwatch.core.threads import in_thread
from keenwatch.models.tickets import QueueTicket, holding
from keenwatch.video.reader import VideoFile
from keenwatch_client.v1 import keenwatch_pb2 as pb

_SCORED = pb.Decision.STATUS_SCORED


async def analyze_recording(session: Session, path: Path) -> None:
    spec = session.spec
    with (
        holding(QueueTicket(spec.client)),
        await in_thread(partial(VideoFile, path)) as video,
        Rewind(spec, path) as rewind,
    ):
        await session.sink.emit_message(progress=pb.Progress(duration_s=video.declared_s or 0))
        if spec.profile.scorer == "captions":
            with session.traces.new("captions"):
                summary = await _by_captions(session, video, rewind)
        else:
            summary = await _by_propositions(session, video, rewind, path)
    summary.frames, summary.duration_s, summary.fps = video.frames, video.end_s, video.frames / video.end_s
    summary.damage = video.damage or ""
    await session.sink.emit_message(summary=summary)


class _Tally:
    """What a summary needs of a recording's events."""

    def __init__(self, rewind: Rewind, *, scores_only: bool) -> None:
        self._rewind, self._highest = rewind, -1.0
        self._settled_by = "closed" if scores_only else "reviewed"
        self.rows: list[tuple[float, float, float]] = []
        """Each score's start, probability and end."""
        self.gaps: list[int] = []
        """For each gap, how many scores come before it."""
        self.strongest: Incident | None = None
        """Of the incidents that stand."""

    def add(self, event: Event) -> None:
        if isinstance(event, Scored):
            window, probability = event.window, sigmoid(event.score)
            self.rows.append((window.start_s, probability, window.end_s))
            if probability > self._highest:  # The summary describes this frame.
                self._highest = probability
                self._rewind.keep(window.end_s, window.shown[-1].picture)
        elif isinstance(event, Unscored):
            self.gaps.append(len(self.rows))
        elif isinstance(event, IncidentChange) and event.change == self._settled_by and event.incident.stands:
            self.strongest = max(self.strongest or event.incident, event.incident, key=lambda each: each.episode.peak)


async def _by_propositions(session: Session, video: VideoFile, rewind: Rewind, path: Path) -> pb.Summary:
    spec, tally = session.spec, _Tally(rewind, scores_only=session.spec.scores_only)

    async def rescore(tags: Sequence[str]) -> list[float]:
        scorer = Scorer(spec, session.stages, StreamState(learned=session.snapshot().learned), tags)
        return [sigmoid((await scorer.score(w, Priority.RECORDING)).score) async for w in file_windows(spec, path)]

    await session.run(file_samples(spec, video), on_event=tally.add)
    if spec.scores_only:
        return pb.Summary(abnormal=tally.strongest is not None)
    starts, probabilities, ends = zip(*tally.rows, strict=True)
    timeline = Timeline(starts, probabilities, ends, spec.profile.window.every_s, video.end_s, video.frames)
    overview, second_look = Overview(spec, session.stages, rewind, timeline), spec.profile.review.second_look
    # Where an incident stands, its review has already said what the recording shows.
    found = tally.strongest.findings[-1] if tally.strongest else None
    tags = found.tags if found else None if second_look else ()
    with session.traces.new("summary"):
        refined = await overview.refine(rescore if second_look else None, tags)
        if found is None:
            overview.tags = ()  # They were only a hint for the second look; nothing abnormal was found.
        description = found.description if found else await overview.describe()
    refined = np.insert(refined, tally.gaps, 0).tolist() if tally.gaps else refined
    return pb.Summary(abnormal=found is not None, tags=overview.tags, description=description, refined_scores=refined)


async def _by_captions(session: Session, video: VideoFile, rewind: Rewind) -> pb.Summary:
    spec, sink = session.spec, session.sink
    decisions: list[pb.Decision] = []
    moments = []
    async for clip, caption in caption_clips(session, file_samples(spec, video)):
        centre = clip.centre
        if clip.shown:
            moments.append(clip.moment_s)
            decisions.append(pb.Decision(start_s=centre.time_s, sequence=centre.frame, caption=caption, status=_SCORED))
            await sink.emit_message(progress=pb.Progress(time_s=centre.time_s, duration_s=video.declared_s or 0))
        elif decisions[-1].status == _SCORED:
            decisions.append(pb.Decision(start_s=centre.time_s, status=pb.Decision.STATUS_GAP))
    for decision, end_s in zip(decisions, [*(d.start_s for d in decisions[1:]), video.end_s], strict=True):
        decision.end_s = end_s
    scored = [decision for decision in decisions if decision.status == _SCORED]
    starts, captions = [d.start_s for d in scored], [d.caption for d in scored]
    ratings = await rate_captions(session, captions)
    timeline = Timeline(starts, ratings, moments, spec.profile.captions.every_s, video.end_s, video.frames)
    overview = Overview(spec, session.stages, rewind, timeline)
    smoothed = await overview.refine(partial(rate_captions, session, captions))
    for decision, rating, score in zip(scored, ratings, smoothed, strict=True):
        decision.margins["rating"], decision.score, decision.probability = rating, score, score

    tracker, episodes, refined = IncidentTracker(spec.profile.incidents), [], [d.score for d in decisions]
    for decision in decisions:
        await sink.emit_message(decision=decision)
        if decision.status != _SCORED:
            tracker.gap(decision.end_s - decision.start_s)
        elif opened := tracker.step(decision.start_s, decision.end_s, logit(decision.score))[0]:
            episodes.append(opened)
    for incident in map(Incident, episodes):
        start_s, end_s = incident.episode.start_s, incident.episode.end_s
        stretch = Stretch(start_s, end_s, start_s)
        asked = [] if spec.scores_only else [ReviewChange.of("asked", incident, stretch)]
        await sink.emit(IncidentChange("opened", incident), IncidentChange("closed", incident), *asked)
        if asked:
            incident.findings = (await overview.finding_between(start_s, end_s),)
            incident.verdict = "described"
            await sink.emit(IncidentChange("reviewed", incident), ReviewChange.of("done", incident, stretch))
    summary = pb.Summary(abnormal=bool(episodes), tags=overview.tags, refined_scores=refined)
    summary.description = "" if spec.scores_only else await overview.describe()
    return summary
