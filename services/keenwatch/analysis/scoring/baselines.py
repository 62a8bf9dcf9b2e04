"""A stream's calibration. It works from the first decision, whatever is known about the models and the questions."""

from collections.abc import Mapping, Sequence

from keenwatch.analysis.scoring.tier import Tier
from keenwatch.analysis.spec import StreamSpec
from keenwatch.analysis.windows import Window
from keenwatch.config.calibrations import known_baselines
from keenwatch.core.methods.calibration import Baseline, Learned, RunningBaseline, Scale
from keenwatch.core.priorities import Priority


class Baselines:
    def __init__(self, spec: StreamSpec, tiers: Sequence[Tier], learned: Mapping[str, Learned]) -> None:
        self._profile, self._camera, self._tiers = spec.profile, spec.camera, tiers
        self._keys = {name: key for tier in tiers for name, key in tier.keys.items()}
        self._running: dict[str, RunningBaseline] = {}
        self._is_raw = spec.profile.calibration.is_raw(spec.profile.models.scoring) and spec.camera.calibration is None
        self.learned = dict(learned)
        """By key. Those of questions that are no longer asked are kept, in case they are asked again."""

    async def start(self, first: Window, priority: Priority) -> None:
        """The models are asked about the stream's `first` window only where a baseline is not known."""
        if self._running or self._is_raw:
            return
        known = {key: baseline for tier in self._tiers for key, baseline in known_baselines(tier.model).items()}
        known |= known_baselines(self._profile.models.scoring, self._camera.calibration)
        adaptation = self._profile.calibration.adaptation
        running = {name: RunningBaseline(known[key], adaptation) for name, key in self._keys.items() if key in known}
        for tier in self._tiers:
            if tier.keys.keys() - running.keys():
                running |= await tier.first_baselines(first, known, priority)
        # What a camera has learned holds for as long as its question does, unless it has been calibrated anew.
        for name, key in self._keys.items():
            if (learned := self.learned.get(key)) and known.get(key) in (
                None,
                Baseline(learned.centre, learned.spread),
            ):
                running[name].resume(learned)
        self._running = running
        # At once, or the next owner would take its own first window, which may show an event, for ordinary.
        self.learned |= {self._keys[name]: baseline.learned for name, baseline in running.items()}

    def scales(self) -> dict[str, Scale]:
        profile, sensitivity = self._profile, self._camera.sensitivity
        scales = {}
        for name in self._keys:
            is_alarm = name != profile.roles.change  # The change question says nothing about danger.
            if name in self._running:
                scales[name] = self._running[name].scale((profile.calibration.threshold - sensitivity) * is_alarm)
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
