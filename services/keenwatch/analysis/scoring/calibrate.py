"""Measure every question of a profile on ordinary footage."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from keenwatch.analysis.scoring.scorer import build_tiers
from keenwatch.analysis.scoring.tier import Look, TierInputs
from keenwatch.analysis.sources import file_windows
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.calibrations import Calibration, baseline_key, known_baselines
from keenwatch.config.camera import Camera
from keenwatch.config.profile import Profile
from keenwatch.core.errors import InputError
from keenwatch.core.methods.calibration import fit_baseline
from keenwatch.core.methods.scene import is_blank
from keenwatch.core.modes import Mode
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
            for key, values in (await _measure(StreamSpec(str(path), Mode.FILE, profile, camera), stages)).items():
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


async def _measure(spec: StreamSpec, stages: Stages) -> dict[str, list[float]]:
    profile = spec.profile
    tiers, probes = build_tiers(TierInputs(spec, stages)), {}
    if not (await stages.reasoner.info(["scoring"]))[0].writes_well:  # Such a model takes its tags from a vocabulary.
        groups = profile.vocabulary.probes(profile.prompts).values()
        probes = {baseline_key([probe], 1): (probe,) for group in groups for probe in group}
    margins: dict[str, list[float]] = defaultdict(list)
    async for window in file_windows(spec, Path(spec.name)):
        if not is_blank(window.shown[-1].thumbnail):
            measured = await raw_margins(stages.reasoner, [window.shown[-1].picture], probes)
            look = Look(window, {}, Priority.RECORDING)
            for tier in tiers:
                reading = await tier.measure(look)
                measured |= {tier.keys[name]: raw for name, raw in reading.raw.items()}
                look = look.after(reading)
            for key, margin in measured.items():
                margins[key].append(margin)
    return margins
