"""Measure every question of a profile on ordinary footage."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from keenwatch.analysis.job import Job
from keenwatch.analysis.recordings.recording import windows_of
from keenwatch.config.calibrations import Calibration, baseline_key, glance_key, known_baselines
from keenwatch.config.camera import Camera
from keenwatch.config.profile import Profile
from keenwatch.core.errors import InputError
from keenwatch.core.methods.calibration import fit_baseline
from keenwatch.core.methods.scene import is_blank
from keenwatch.core.priorities import Priority
from keenwatch.stages.building import Stages
from keenwatch.stages.reasoner import raw_margins

# A few scenes vary less than the world does, and an alarm level set by their spread would go off at any visitor.
_ENOUGH_VIDEOS = 20
_LEAST_SPREAD = 0.5


async def learn_calibration(videos: Iterable[Path], profile: Profile, camera: Camera, stages: Stages) -> Calibration:
    margins: dict[str, list[list[float]]] = defaultdict(list)
    for path in videos:
        try:
            for key, values in (await _measure(Job(str(path), profile, camera, stages), path)).items():
                margins[key].append(values)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if not margins:
        raise InputError("the footage shows nothing but blank pictures")
    baselines = {key: fit_baseline(by_video) for key, by_video in margins.items()}
    if (count := max(map(len, margins.values()))) < _ENOUGH_VIDEOS:
        known = {key: baseline for model in profile.model_names for key, baseline in known_baselines(model).items()}
        for key, baseline in baselines.items():
            least = known[key].spread if key in known else _LEAST_SPREAD
            baselines[key] = replace(baseline, spread=max(baseline.spread, least))
    return Calibration(model=profile.models.scoring, videos=count, baselines=baselines)


async def _measure(job: Job, path: Path) -> dict[str, list[float]]:
    profile, prompts, reasoner = job.profile, job.profile.prompts, job.stages.reasoner
    preamble = prompts.preamble(job.camera.context, job.camera.site_prior)
    asked = [prompts.questions(proposition, preamble) for proposition in profile.propositions_for(job.camera).values()]
    by_frames = defaultdict(dict, {profile.window.frames: {baseline_key(q, profile.window.frames): q for q in asked}})
    if (await reasoner.info(["scoring"]))[0].box_units is None:  # Such a model takes its tags from the vocabulary.
        probes = [(probe,) for group in profile.vocabulary.probes(prompts).values() for probe in group]
        by_frames[1] |= {baseline_key(probe, 1): probe for probe in probes}
    margins: dict[str, list[float]] = defaultdict(list)
    async for window in windows_of(job, path):
        if not is_blank(window.shown[-1].thumbnail):
            if glance := profile.glance:
                margins[glance_key(glance)].append(await job.glance(window, Priority.SCORING))
            images = await job.embeddings.of(window.shown, Priority.SCORING)
            for frames, questions in by_frames.items():
                for key, margin in (await raw_margins(reasoner, images[-frames:], questions)).items():
                    margins[key].append(margin)
    return margins
