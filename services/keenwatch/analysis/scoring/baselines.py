"""A stream's calibration. It works from the first decision, whatever is known about the models and the questions."""

from collections.abc import Mapping, Sequence

from keenwatch.analysis.scoring.tier import Look, Tier
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.calibrations import known_baselines, with_earlier_glance
from keenwatch.core.methods.calibration import Baseline, Learned, RunningBaseline, Scale


class Baselines:
    def __init__(self, spec: StreamSpec, tiers: Sequence[Tier], learned: Mapping[str, Learned]) -> None:
        self._profile, self._camera, self._tiers = spec.profile, spec.camera, tiers
        self._keys = {name: key for tier in tiers for name, key in tier.keys.items()}
        self._running: dict[str, RunningBaseline] = {}
        self._is_started = False
        self.learned = dict(learned)
        """By key. Those of questions that are no longer asked are kept, in case they are asked again."""

    async def start(self, first: Look) -> None:
        """The models are asked about the stream's `first` window only where a baseline is not known."""
        if self._is_started:
            return
        profile, file = self._profile, self._camera.calibration
        tiers = [tier for tier in self._tiers if file or not profile.calibration.is_raw(tier.model)]
        known = {key: baseline for tier in tiers for key, baseline in known_baselines(tier.model).items()}
        known |= with_earlier_glance(known_baselines(profile.models.scoring, file), profile.glance)
        running: dict[str, RunningBaseline] = {}
        for tier in tiers:
            running |= {name: RunningBaseline(known[k], tier.adaptation) for name, k in tier.keys.items() if k in known}
            if tier.keys.keys() - running.keys():
                running |= await tier.first_baselines(first, known)
        # What a camera has learned holds for as long as its question does, unless it has been calibrated anew.
        for name, baseline in running.items():
            learned, start = self.learned.get(self._keys[name]), known.get(self._keys[name])
            if learned and start in (None, Baseline(learned.centre, learned.spread)):
                baseline.resume(learned)
        self._running, self._is_started = running, True
        # At once, or the next owner would take its own first window, which may show an event, for ordinary.
        self.learned |= {self._keys[name]: baseline.learned for name, baseline in running.items()}

    def scales(self) -> dict[str, Scale]:
        profile, sensitivity = self._profile, self._camera.sensitivity
        scales = {}
        for name, caution in ((name, tier.caution) for tier in self._tiers for name in tier.keys):
            is_alarm = name != profile.roles.change  # The change question says nothing about danger.
            if name in self._running:
                threshold = profile.calibration.threshold + caution - sensitivity
                scales[name] = self._running[name].scale(threshold * is_alarm)
            else:
                scales[name] = Scale(-sensitivity * is_alarm)
        return scales

    def learn(self, raw: Mapping[str, float]) -> None:
        for name in raw.keys() & self._running.keys():
            self._running[name].learn(raw[name])
            self.learned[self._keys[name]] = self._running[name].learned

    def relight(self, before: Mapping[str, float], after: Mapping[str, float]) -> None:
        for name in before.keys() & after.keys() & self._running.keys():
            self._running[name].relight(after[name] - before[name])
