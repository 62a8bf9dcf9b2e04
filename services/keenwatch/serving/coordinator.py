"""The Coordinator: the gRPC ingress and the owner of every stream, with its stages on Ray Serve."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, cast

import grpc
from fastapi import FastAPI
from ray import serve
from ray.serve.exceptions import RayServeException
from ray.serve.grpc_util import gRPCInputStream

from keenwatch.analysis.service import Service
from keenwatch.api.console.app import console
from keenwatch.api.servicer import Servicer
from keenwatch.config.settings import Settings
from keenwatch.coordinator.data_folder import prepare_uploads
from keenwatch.coordinator.system import System
from keenwatch.core.telemetry import tracing
from keenwatch.core.telemetry.logs import log_to_stderr
from keenwatch.serving.environment import settle_garbage_collection
from keenwatch.serving.hooks import before_draining
from keenwatch.serving.hosts import Handle
from keenwatch.serving.plan import Plan
from keenwatch.serving.remote import StandIn, remote
from keenwatch.serving.resend import DEATHS
from keenwatch.serving.scaling import STREAMS
from keenwatch.serving.stage_watch import StageWatch, running_replicas
from keenwatch.stages.building import Stages
from keenwatch.stages.describer import Describer
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.reasoner import Reasoner


class Coordinator(Servicer):
    async def __init__(  # type: ignore[misc]  # Serve awaits it, on the loop that will take the calls.
        self,
        plan: Plan,
        settings: Settings,
        encoder: Handle,
        reasoner: Handle,
        localizer: Handle,
        describer: Handle,
    ) -> None:
        plan.enter()
        prepare_uploads(settings)
        tracing.start("Coordinator")
        log_to_stderr()
        stages = Stages(
            remote(Encoder, encoder),
            remote(Reasoner, reasoner),
            remote(Localizer, localizer),
            remote(Describer, describer),
        )
        super().__init__(System(settings, Service(settings, plan.profile, stages)))
        self._settings = settings
        application = serve.get_replica_context().app_name
        self._system.replicas = partial(asyncio.to_thread, running_replicas, application)
        stand_ins = {name.title(): cast(StandIn, stage) for name, stage in vars(stages).items()}
        await self._system.start(StageWatch(settings, stand_ins, self._system.stage_health).run(application))
        before_draining(self._system.hand_over)
        settle_garbage_collection()

    def __serve_build_asgi_app__(self) -> FastAPI:
        return console(self._settings, self._system)

    async def __del__(self) -> None:
        """Serve calls this when it scales the replica away."""
        await self._system.stop()

    async def check_health(self) -> None:
        """Serve replaces a replica when this raises."""
        self._system.check()

    async def can_score(self) -> bool:
        """For gRPC health."""
        return self._system.stage_health.can_score

    async def record_autoscaling_stats(self) -> dict[str, int]:
        return {STREAMS: self._system.load}

    async def _payloads(self, first: Any, rest: gRPCInputStream[Any], field: str) -> AsyncIterator[bytes]:
        async for payload in super()._payloads(first, rest, field):
            yield payload
        if rest.is_cancelled():  # Serve ends a cancelled input as though the client had finished.
            raise asyncio.CancelledError

    def _status_of(self, error: Exception) -> tuple[grpc.StatusCode, str] | None:
        if isinstance(error, (*DEATHS, RayServeException)):
            return grpc.StatusCode.UNAVAILABLE, "a stage is restarting; try again"
        return super()._status_of(error)
