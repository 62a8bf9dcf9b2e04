"""The Coordinator's watch over the stages: whether each has a replica, and whether its work moves."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from ray import serve

from keenwatch.config.settings import Settings
from keenwatch.coordinator.stage_health import SCORING_STAGES, StageHealth
from keenwatch.core.retry import Trouble
from keenwatch.serving.remote import StandIn
from keenwatch.serving.vitals import Report

_LOOKS_A_LIMIT = 10
_LISTING_S = 3.0  # Each listing makes Serve's controller gather all that it knows.


def running_replicas(application: str) -> dict[str, int]:
    deployments = serve.status().applications[application].deployments.items()
    return {name: d.replica_states.get("RUNNING", 0) for name, d in deployments}  # type: ignore[call-overload]


class StageWatch:
    def __init__(self, settings: Settings, stages: Mapping[str, StandIn], health: StageHealth) -> None:
        self._settings, self._stages, self._health = settings, stages, health
        self._stuck_s = settings.live.stuck_s
        self._every_s = self._stuck_s / _LOOKS_A_LIMIT
        self._running: dict[str, int] = {}
        self._stopped: dict[str, str] = {}
        health.troubles = {name: Trouble(name) for name in stages}

    async def run(self, application: str) -> None:
        await asyncio.gather(self._keep_listing(application), *map(self._keep_watching, self._stages))

    async def _keep_listing(self, application: str) -> None:
        while True:
            try:
                self._running = await asyncio.to_thread(running_replicas, application)
            except Exception:  # The controller is restarting, and replicas work without it.
                self._running = {}
            await asyncio.sleep(_LISTING_S)

    async def _keep_watching(self, name: str) -> None:
        stage, quiet_s, looked_s = self._stages[name], 0.0, time.monotonic()
        may_sleep = self._settings.replicas.of(name).fewest == 0
        while True:
            await asyncio.sleep(self._every_s)
            # One that has scaled to zero is not missing, and a question would wake it or keep it up.
            is_asleep = may_sleep and not (self._running.get(name) and stage.calls.is_busy)
            report = Report(is_idle=True, quiet_s=0) if is_asleep else await self._report(stage)
            # A pause of this process is not the stage's silence.
            quiet_s += min(time.monotonic() - looked_s, 4 * self._every_s)
            quiet_s, looked_s = min(quiet_s, time.monotonic() - stage.calls.advanced_s), time.monotonic()
            if report:
                # A new replica is idle at first. If calls are waiting, only progress shows that it is any better.
                is_at_rest = report.is_idle and not (name in self._stopped and stage.calls.is_busy)
                quiet_s = 0 if is_at_rest else min(quiet_s, report.quiet_s)
            self._judge(name, report, has_stopped=quiet_s > self._stuck_s)

    async def _report(self, stage: StandIn) -> Report | None:
        with suppress(Exception):  # However the question fails, there is no answer.
            return await stage.report(2 * self._every_s)
        return None

    def _judge(self, name: str, report: Report | None, *, has_stopped: bool) -> None:
        problem = ""
        if report is None and self._running.get(name) == 0:
            problem = f"no {name} is running"
        elif report and report.is_broken:
            problem = f"the {name}'s model has stopped working"
        elif has_stopped:
            problem = f"the {name} is stuck" if report else f"the {name} does not answer"
        self._health.troubles[name].report(problem)
        if has_stopped:
            self._stopped[name] = problem
        else:
            self._stopped.pop(name, None)
        self._health.why_unscored = next((self._stopped[s] for s in SCORING_STAGES if s in self._stopped), "")
