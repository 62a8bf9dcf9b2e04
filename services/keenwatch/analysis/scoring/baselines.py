"""A stream's calibration. It works from the first decision, whatever is known about the model and the questions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np

from keenwatch.analysis.job import Job
from keenwatch.analysis.windows import Window
from keenwatch.config.calibrations import baseline_key, glance_key, known_baselines
from keenwatch.core.methods.calibration import Baseline, RunningBaseline, Scale
from keenwatch.core.methods.glance import GLANCE
from keenwatch.stages.messages import EncodeRequest
from keenwatch.stages.reasoner import raw_margins

_UNKNOWN_SPREAD = 1.0
_GLANCE_SPREAD = 2.3  # About that of the shipped phrases.
_RULE_SPREAD = 0.6
_RULE_DOWN = 1.0  # A blank picture says less about a camera than ordinary footage does, so it gives way further.
_BLANK = np.full((512, 512, 3), 128, np.uint8)


class Baselines:
    def __init__(self, job: Job, running: Mapping[str, RunningBaseline], keys: Mapping[str, str]) -> None:
        self._job = job
        self._running = running
        self._keys = keys
        self._names = [*job.profile.margin_names, *job.camera.rules]

    @classmethod
    async def start(cls, job: Job, first: Window) -> Self:
        """The models are asked about the stream's `first` window only where a baseline is not known."""
        profile, camera, policy = job.profile, job.camera, job.profile.calibration
        if policy.is_raw(profile.models.scoring) and camera.calibration is None:
            return cls(job, {}, {})
        known = known_baselines(profile.models.scoring, camera.calibration)
        frames = len(first.shown)
        propositions = profile.propositions_for(camera)
        preamble = profile.prompts.preamble(camera.context, camera.site_prior)
        asked = {name: profile.prompts.questions(p, preamble) for name, p in propositions.items()}
        plain = {name: profile.prompts.questions(p) for name, p in propositions.items()}
        keys = {name: baseline_key(asked[name], frames) for name in asked}
        if glance := profile.glance:
            known, keys[GLANCE] = known_baselines(glance.model) | known, glance_key(glance)
        running = {name: RunningBaseline(known[key], policy.adaptation) for name, key in keys.items() if key in known}
        reasoner = job.stages.reasoner

        # A rule may be true from the first frame, so it is measured against a blank picture.
        if rules := {name: asked[name] for name in camera.rules if name not in running}:
            blank = await job.stages.encoder.encode([EncodeRequest(_BLANK, job.priority)])
            adaptation = replace(policy.adaptation, down=_RULE_DOWN)
            for name, margin in (await raw_margins(reasoner, blank * frames, rules, job.priority)).items():
                running[name] = RunningBaseline(Baseline(margin, _RULE_SPREAD), adaptation)

        # With nothing known, the first window is taken as ordinary. Where only the camera's own words are new, the
        # known baseline moves by as much as they move the first window's margin.
        unknown = {name: asked[name] for name in asked if name not in running}
        nearest = {name: known[key] for name in unknown if (key := baseline_key(plain[name], frames)) in known}
        images = await job.embeddings.of(first.shown, job.priority) if unknown else ()
        without_words = await raw_margins(reasoner, images, {name: plain[name] for name in nearest}, job.priority)
        for name, margin in (await raw_margins(reasoner, images, unknown, job.priority)).items():
            start = Baseline(margin, _UNKNOWN_SPREAD)
            if name in nearest:
                start = replace(nearest[name], centre=nearest[name].centre + margin - without_words[name])
            running[name] = RunningBaseline(start, policy.adaptation)
        if glance and GLANCE not in running:
            margin = await job.glance(first, job.priority)
            running[GLANCE] = RunningBaseline(Baseline(margin, _GLANCE_SPREAD), policy.adaptation)

        # What a camera has learned holds for as long as its question does, unless it has been calibrated anew.
        for name, key in keys.items():
            if (learned := job.learned.get(key)) and known.get(key) in (None, Baseline(learned.centre, learned.spread)):
                running[name].resume(learned)
        return cls(job, running, keys)

    def scales(self) -> dict[str, Scale]:
        profile, sensitivity = self._job.profile, self._job.camera.sensitivity
        scales = {}
        for name in self._names:
            is_alarm = name != profile.roles.change  # The change question says nothing about danger.
            if name in self._running:
                scales[name] = self._running[name].scale((profile.calibration.threshold - sensitivity) * is_alarm)
            else:
                scales[name] = Scale(-sensitivity * is_alarm)
        return scales

    def learn(self, raw: Mapping[str, float]) -> None:
        for name in raw.keys() & self._running.keys():
            self._running[name].learn(raw[name])
            self._job.learned[self._keys[name]] = self._running[name].learned

    def relight(self, before: Mapping[str, float], after: Mapping[str, float]) -> None:
        for name in before.keys() & after.keys() & self._running.keys():
            self._running[name].relight(after[name] - before[name])
