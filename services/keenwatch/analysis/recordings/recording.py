"""Analyse a video file with either scorer, dropping nothing, and sum it up."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path

from keenwatch.analysis.incidents.incident import Incident
from keenwatch.analysis.job import Job
from keenwatch.analysis.recordings.captions import caption_clips, rate_captions
from keenwatch.analysis.recordings.overview import Overview, Timeline
from keenwatch.analysis.recordings.rewind import Rewind
from keenwatch.analysis.scoring.scorer import PropositionScorer, Scored
from keenwatch.analysis.session import score_stream
from keenwatch.analysis.windows import Window, WindowCutter
from keenwatch.core.methods.incidents import IncidentTracker
from keenwatch.core.methods.see import logit, sigmoid
from keenwatch.core.priorities import Priority
from keenwatch.core.threads import each_in_thread, in_thread
from keenwatch.video.reader import VideoFile
from keenwatch.video.sampler import Sample
from keenwatch_client.v1 import keenwatch_pb2 as pb


async def analyze_recording(job: Job, path: Path) -> None:
    job.priority = Priority.RECORDING
    with await in_thread(partial(VideoFile, path)) as video, Rewind(job, path) as rewind:
        await job.emit(progress=pb.Progress(duration_s=video.declared_s or 0))
        if job.profile.scorer == "captions":
            with job.traces.new("captions"):
                summary = await _by_captions(job, video, rewind)
        else:
            summary = await _by_propositions(job, video, rewind, path)
    summary.frames, summary.duration_s, summary.fps = video.frames, video.end_s, video.frames / video.end_s
    summary.damage = video.damage or ""
    await job.emit(summary=summary)


def _samples(job: Job, video: VideoFile) -> AsyncIterator[Sample]:
    return each_in_thread(job.sampler().over(video))


async def windows_of(job: Job, path: Path) -> AsyncIterator[Window]:
    cutter = WindowCutter(job.profile)
    with await in_thread(partial(VideoFile, path)) as video:
        async for sample in _samples(job, video):
            if window := cutter.push(sample):
                yield window


async def _by_propositions(job: Job, video: VideoFile, rewind: Rewind, path: Path) -> pb.Summary:
    rows: list[tuple[float, float, float]] = []

    def keep(scored: Scored) -> None:
        rows.append((scored.window.start_s, sigmoid(scored.score), scored.window.end_s))

    async def rescore(tags: Sequence[str]) -> list[float]:
        scorer = PropositionScorer(job, tags)
        return [sigmoid((await scorer.score(window)).score) async for window in windows_of(job, path)]

    strongest = await score_stream(job, _samples(job, video), patient=True, on_scored=keep)
    if job.scores_only:
        return pb.Summary(abnormal=strongest is not None)
    starts, probabilities, ends = zip(*rows, strict=True)
    timeline = Timeline(starts, probabilities, ends, job.profile.window.every_s, video.end_s, video.frames)
    overview = Overview(job, rewind, timeline)
    second_look = job.profile.review.second_look
    # Where an incident stands, its review has already said what the recording shows.
    tags = strongest.message.tags if strongest else None if second_look else ()
    with job.traces.new("summary"):
        refined = await overview.refine(rescore if second_look else None, tags)
        if strongest is None:
            overview.tags = ()  # They were only a hint for the second look; nothing abnormal was found.
        description = strongest.message.description if strongest else await overview.describe()
    return pb.Summary(
        abnormal=strongest is not None, tags=overview.tags, description=description, refined_scores=refined
    )


async def _by_captions(job: Job, video: VideoFile, rewind: Rewind) -> pb.Summary:
    decisions, moments = [], []
    async for clip, caption in caption_clips(job, _samples(job, video)):
        centre = clip.centre
        moments.append(clip.moment_s)
        decisions.append(pb.Decision(start_s=centre.time_s, sequence=centre.frame, caption=caption))
        await job.emit(progress=pb.Progress(time_s=centre.time_s, duration_s=video.declared_s or 0))
    starts, captions = [d.start_s for d in decisions], [d.caption for d in decisions]
    ratings = await rate_captions(job, captions)
    timeline = Timeline(starts, ratings, moments, job.profile.captions.every_s, video.end_s, video.frames)
    overview = Overview(job, rewind, timeline)
    refined = await overview.refine(partial(rate_captions, job, captions))

    tracker, episodes = IncidentTracker(job.profile.incidents), []
    for decision, end_s, rating, score in zip(decisions, [*starts[1:], video.end_s], ratings, refined, strict=True):
        decision.end_s, decision.score, decision.probability = end_s, score, score
        decision.margins["rating"], decision.status = rating, pb.Decision.STATUS_SCORED
        await job.emit(decision=decision)
        opened, _ = tracker.step(decision.start_s, end_s, logit(score))
        episodes += [opened] if opened else []
    for episode in episodes:
        await _report_incident(job, overview, Incident(job, episode))
    summary = pb.Summary(abnormal=bool(episodes), tags=overview.tags, refined_scores=refined)
    summary.description = "" if job.scores_only else await overview.describe()
    return summary


async def _report_incident(job: Job, overview: Overview, incident: Incident) -> None:
    await incident.announce(pb.IncidentUpdate.CHANGE_OPENED)
    await incident.announce(pb.IncidentUpdate.CHANGE_CLOSED)
    if not job.scores_only:
        start_s, end_s = incident.episode.start_s, incident.episode.end_s
        tags = incident.message.tags[:] = await overview.tags_between(start_s, end_s, alarmed=True)
        (await overview.explain_between(start_s, end_s, tags)).write_to(incident.message)
        incident.message.verdict = pb.Incident.VERDICT_CONFIRMED  # Its scores have been through IntraTR already.
        await incident.announce(pb.IncidentUpdate.CHANGE_REVIEWED)
