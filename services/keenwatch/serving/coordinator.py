"""The Coordinator: the gRPC ingress. A stream's state lives in its call."""

import asyncio
import errno
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import Any

import grpc
from ray.exceptions import RayActorError
from ray.serve.exceptions import RayServeException
from ray.serve.grpc_util import RayServegRPCContext, gRPCInputStream
from ray.serve.handle import DeploymentHandle

from keenwatch.errors import InputError, LimitError
from keenwatch.pipeline.service import Service
from keenwatch.pipeline.stages import Stages
from keenwatch.pipeline.threads import in_thread
from keenwatch.profiles.schema import Profile
from keenwatch.serving.remote import remote
from keenwatch.settings import Settings
from keenwatch.stages.describer import Describer
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.reasoner import Reasoner
from keenwatch_client.v1 import keenwatch_pb2 as pb

Handle = DeploymentHandle[Any]


class Coordinator:
    def __init__(
        self,
        settings: Settings,
        profile: Profile,
        encoder: Handle,
        reasoner: Handle,
        localizer: Handle,
        describer: Handle,
    ) -> None:
        stages = Stages(
            remote(Encoder, encoder),
            remote(Reasoner, reasoner),
            remote(Localizer, localizer),
            remote(Describer, describer),
        )
        self._settings = settings
        self._service = Service(settings, profile, stages)
        self._streams = 0

    async def GetInfo(self, request: pb.GetInfoRequest) -> pb.GetInfoResponse:
        return await self._service.info()

    async def AnalyzeFrames(
        self, requests: gRPCInputStream[pb.AnalyzeFramesRequest], grpc_context: RayServegRPCContext
    ) -> AsyncIterator[pb.AnalyzeFramesResponse]:
        with _status_codes(grpc_context), self._stream_slot():
            first = await anext(requests, pb.AnalyzeFramesRequest())
            job = self._service.job(first.options)
            async with aclosing(self._service.frames(job, _payloads(first, requests, "frames"))) as events:
                async for event in events:
                    yield pb.AnalyzeFramesResponse(event=event)

    async def AnalyzeVideo(
        self, requests: gRPCInputStream[pb.AnalyzeVideoRequest], grpc_context: RayServegRPCContext
    ) -> AsyncIterator[pb.AnalyzeVideoResponse]:
        limit = self._settings.max_upload_bytes
        with _status_codes(grpc_context), self._stream_slot():
            first = await anext(requests, pb.AnalyzeVideoRequest())
            job = self._service.job(first.options)
            # The suffix alone is kept from the client's name: FFmpeg needs it to recognise a short raw stream.
            suffix = Path(job.stream).suffix if Path(job.stream).suffix[1:].isalnum() else ""
            with tempfile.NamedTemporaryFile(dir=self._settings.uploads, suffix=suffix[:8]) as file:
                async for chunk in _payloads(first, requests, "chunk"):
                    if file.tell() + len(chunk) > limit:
                        raise LimitError(f"the file is past the upload limit of {limit} bytes")
                    await in_thread(lambda: file.write(chunk))  # noqa: B023
                file.flush()
                async with aclosing(self._service.recording(job, Path(file.name))) as events:
                    async for event in events:
                        yield pb.AnalyzeVideoResponse(event=event)

    @contextmanager
    def _stream_slot(self) -> Iterator[None]:
        if self._streams >= self._settings.max_streams:
            raise LimitError(f"the server is at its limit of {self._settings.max_streams} streams")
        self._streams += 1
        try:
            yield
        finally:
            self._streams -= 1


async def _payloads(first: Any, rest: gRPCInputStream[Any], field: str) -> AsyncIterator[bytes]:
    request = first
    while request is not None:
        if payload := getattr(request, field):
            yield payload
        request = await anext(rest, None)
    if rest.is_cancelled():  # Serve ends a cancelled input as though the client had finished.
        raise asyncio.CancelledError


@contextmanager
def _status_codes(context: RayServegRPCContext) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        code = grpc.StatusCode.RESOURCE_EXHAUSTED if isinstance(error, LimitError) else grpc.StatusCode.INVALID_ARGUMENT
        _set_status(context, code, str(error))
        raise
    except (RayActorError, RayServeException):
        _set_status(context, grpc.StatusCode.UNAVAILABLE, "a stage is restarting; try again")
        raise
    except OSError as error:
        if error.errno == errno.ENOSPC:
            _set_status(context, grpc.StatusCode.RESOURCE_EXHAUSTED, "the server's disk is full")
        raise


def _set_status(context: RayServegRPCContext, code: grpc.StatusCode, details: str) -> None:
    context.set_code(code)
    context.set_details(details)
