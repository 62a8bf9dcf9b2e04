"""Where `keenwatch analyze` sends a video: to stages in this process, or to a server. Both give the same events."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import grpc

from keenwatch.analysis.service import Service
from keenwatch.cli.connection import connection_to, reason
from keenwatch.config.model_server import ModelServer
from keenwatch.config.settings import Settings
from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.telemetry import tracing
from keenwatch.stages.building import language_stages, local_stages, server_engine
from keenwatch.stages.fitting import fit
from keenwatch_client import AsyncClient
from keenwatch_client.v1 import keenwatch_pb2 as pb

_CONNECT_S = 30


class Backend(Protocol):
    @property
    def info(self) -> pb.GetInfoResponse: ...

    def events(self, video: Path, options: dict[str, Any]) -> AsyncGenerator[pb.Event, None]: ...


@dataclass(frozen=True)
class _Local:
    service: Service
    info: pb.GetInfoResponse

    def events(self, video: Path, options: dict[str, Any]) -> AsyncGenerator[pb.Event, None]:
        own = pb.StreamOptions(stream=options["stream"], scores_only=options["scores_only"], moments=True)
        return self.service.recording(own, video)


@dataclass(frozen=True)
class _Remote:
    client: AsyncClient
    info: pb.GetInfoResponse

    async def events(self, video: Path, options: dict[str, Any]) -> AsyncGenerator[pb.Event, None]:
        if video.stat().st_size > (limit := self.info.limits.max_upload_bytes):
            raise LimitError(f"the file is past the server's upload limit of {limit} bytes")
        try:
            async with aclosing(self.client.video_events(video, moments=True, **options)) as events:
                async for event in events:
                    yield event
        except grpc.aio.AioRpcError as error:
            raise InputError(reason(error)) from None


def backend_for(settings: Settings, *, scores_only: bool) -> AbstractAsyncContextManager[Backend]:
    """Call this before an event loop runs, since one would hold Ctrl-C back until the model had been downloaded."""
    if settings.server:
        return _connected(settings)
    tracing.start("analyze")
    profile, seats = fit(settings)
    stages = language_stages(profile, seats) if profile.scorer == "captions" else local_stages(profile, seats=seats)
    return _in_process(Service(settings, profile, stages), None if scores_only else profile.models.reviewer)


@asynccontextmanager
async def _in_process(service: Service, reviewer: ModelServer | None) -> AsyncIterator[Backend]:
    if reviewer:  # Now, and not an hour into the videos.
        await server_engine(reviewer).announce()
    yield _Local(service, await service.info())


@asynccontextmanager
async def _connected(settings: Settings) -> AsyncIterator[Backend]:
    async with AsyncClient(**connection_to(settings)) as client:
        try:
            info = await client.info(_CONNECT_S)
        except grpc.aio.AioRpcError as error:
            raise InputError(reason(error, settings.server)) from None
        yield _Remote(client, info)
