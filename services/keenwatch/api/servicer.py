"""The gRPC calls. Each takes its request apart and leaves the work to the `System`.

Serve passes the context only to a parameter named `grpc_context`.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager
from typing import Any, Protocol, TypeVar

import grpc

from keenwatch.api.idle import waiting_for_client, while_read
from keenwatch.coordinator.system import System
from keenwatch.core.errors import (
    ConflictError,
    CursorError,
    CutOffError,
    ExistsError,
    IdleError,
    InputError,
    LimitError,
    NotFoundError,
    UnavailableError,
)
from keenwatch.core.telemetry import tracing
from keenwatch.store import decisions, incidents
from keenwatch_client.v1 import keenwatch_pb2 as pb

T = TypeVar("T")

_CHUNK_BYTES = 2**18
_CODES: dict[type[Exception], grpc.StatusCode] = {
    LimitError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    ExistsError: grpc.StatusCode.ALREADY_EXISTS,
    ConflictError: grpc.StatusCode.ABORTED,
    CursorError: grpc.StatusCode.OUT_OF_RANGE,
    CutOffError: grpc.StatusCode.ABORTED,
    IdleError: grpc.StatusCode.DEADLINE_EXCEEDED,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
}


class Context(Protocol):
    def invocation_metadata(self) -> Iterable[tuple[str, str]]: ...
    def peer(self) -> str: ...
    def set_code(self, code: grpc.StatusCode) -> None: ...
    def set_details(self, details: str) -> None: ...


@contextmanager
def _idleness_is_a_cut(is_resumable: bool) -> Iterator[None]:
    """A resumable stream gives up its slot, and keeps its state for when its client is back."""
    try:
        yield
    except IdleError as error:
        raise CutOffError(str(error)) if is_resumable else error from None


class Servicer:
    def __init__(self, system: System) -> None:
        self._system = system
        self._idle_s = system.settings.live.idle_s

    async def GetInfo(self, request: pb.GetInfoRequest) -> pb.GetInfoResponse:
        return await self._system.service.info()

    async def GetStatus(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        return await self._system.status()

    async def GetMetrics(self, request: pb.GetMetricsRequest) -> pb.GetMetricsResponse:
        return pb.GetMetricsResponse(text=(await self._system.metrics()).decode())

    async def AnalyzeFrames(
        self, requests: AsyncIterator[pb.AnalyzeFramesRequest], grpc_context: Context
    ) -> AsyncIterator[pb.AnalyzeFramesResponse]:
        tracing.called_by(grpc_context.invocation_metadata())
        with self._status_codes(grpc_context):
            first = await self._next(requests) or pb.AnalyzeFramesRequest()
            batches = self._payloads(first, requests, "frames")
            resume = first.resume if first.HasField("resume") else None
            made = self._system.calls.frames(first.options, batches, resume, grpc_context.peer())
            with _idleness_is_a_cut(resume is not None):
                async with self._while_read(made) as responses:
                    async for response in responses:
                        yield response

    async def AbandonFrames(self, request: pb.AbandonFramesRequest, grpc_context: Context) -> pb.AbandonFramesResponse:
        with self._status_codes(grpc_context):
            await self._system.calls.abandon(request.stream, request.token)
            return pb.AbandonFramesResponse()

    async def AnalyzeVideo(
        self, requests: AsyncIterator[pb.AnalyzeVideoRequest], grpc_context: Context
    ) -> AsyncIterator[pb.AnalyzeVideoResponse]:
        tracing.called_by(grpc_context.invocation_metadata())
        with self._status_codes(grpc_context):
            first = await self._next(requests) or pb.AnalyzeVideoRequest()
            chunks = self._payloads(first, requests, "chunk")
            async with self._while_read(
                self._system.calls.upload(first.options, chunks, grpc_context.peer())
            ) as events:
                async for event in events:
                    yield pb.AnalyzeVideoResponse(event=event)

    async def AddCamera(self, request: pb.AddCameraRequest, grpc_context: Context) -> pb.AddCameraResponse:
        with self._status_codes(grpc_context):
            camera = await self._system.fleet.add(request.name, request.source, request.options)
            return pb.AddCameraResponse(camera=camera)

    async def UpdateCamera(self, request: pb.UpdateCameraRequest, grpc_context: Context) -> pb.UpdateCameraResponse:
        source = request.source if request.HasField("source") else None
        options = request.options if request.HasField("options") else None
        with self._status_codes(grpc_context):
            return pb.UpdateCameraResponse(camera=await self._system.fleet.update(request.name, source, options))

    async def RemoveCamera(self, request: pb.RemoveCameraRequest, grpc_context: Context) -> pb.RemoveCameraResponse:
        with self._status_codes(grpc_context):
            await self._system.fleet.remove(request.name)
            return pb.RemoveCameraResponse()

    async def ListCameras(self, request: pb.ListCamerasRequest, grpc_context: Context) -> pb.ListCamerasResponse:
        with self._status_codes(grpc_context):
            return pb.ListCamerasResponse(cameras=await self._system.fleet.listed())

    async def GetPicture(self, request: pb.GetPictureRequest, grpc_context: Context) -> pb.GetPictureResponse:
        with self._status_codes(grpc_context):
            return pb.GetPictureResponse(picture=await self._system.fleet.picture(request.camera))

    async def TryRule(self, request: pb.TryRuleRequest, grpc_context: Context) -> pb.TryRuleResponse:
        with self._status_codes(grpc_context):
            return await self._system.fleet.try_rule(request.camera, request.rule, request.zones)

    async def ListIncidents(self, request: pb.ListIncidentsRequest, grpc_context: Context) -> pb.ListIncidentsResponse:
        with self._status_codes(grpc_context):
            return await self._system.store.database.read(incidents.listed, request)

    async def GetIncident(self, request: pb.GetIncidentRequest, grpc_context: Context) -> pb.GetIncidentResponse:
        with self._status_codes(grpc_context):
            return pb.GetIncidentResponse(incident=await self._system.store.incident(request.id))

    async def MarkIncident(self, request: pb.MarkIncidentRequest, grpc_context: Context) -> pb.MarkIncidentResponse:
        with self._status_codes(grpc_context):
            marked = await self._system.store.write(incidents.mark, request.id, request.false_alarm, request.real)
            return pb.MarkIncidentResponse(incident=marked)

    async def GetClip(self, request: pb.GetClipRequest, grpc_context: Context) -> AsyncIterator[pb.GetClipResponse]:
        with self._status_codes(grpc_context):
            async with self._while_read(self._clip_chunks(request)) as chunks:
                async for chunk in chunks:
                    yield pb.GetClipResponse(chunk=chunk)

    async def Search(self, request: pb.SearchRequest, grpc_context: Context) -> pb.SearchResponse:
        with self._status_codes(grpc_context):
            return pb.SearchResponse(hits=await self._system.search.find(request))

    async def Erase(self, request: pb.EraseRequest, grpc_context: Context) -> pb.EraseResponse:
        with self._status_codes(grpc_context):
            return pb.EraseResponse(incidents=await self._system.erase(request))

    async def ListDecisions(self, request: pb.ListDecisionsRequest, grpc_context: Context) -> pb.ListDecisionsResponse:
        with self._status_codes(grpc_context):
            return await self._system.store.database.read(decisions.listed, request)

    async def Watch(self, request: pb.WatchRequest, grpc_context: Context) -> AsyncIterator[pb.WatchResponse]:
        since = request.since if request.HasField("since") else None
        with self._status_codes(grpc_context):
            async with self._while_read(self._system.watch(since, snapshots=request.snapshots)) as updates:
                async for update in updates:
                    yield pb.WatchResponse(update=update)

    async def ListSetAside(self, request: pb.ListSetAsideRequest, grpc_context: Context) -> pb.ListSetAsideResponse:
        with self._status_codes(grpc_context):
            return pb.ListSetAsideResponse(updates=await self._system.targets.list_set_aside(request.target))

    async def ResendSetAside(
        self, request: pb.ResendSetAsideRequest, grpc_context: Context
    ) -> pb.ResendSetAsideResponse:
        with self._status_codes(grpc_context):
            return pb.ResendSetAsideResponse(count=await self._system.targets.resend_set_aside(request.target))

    async def DiscardSetAside(
        self, request: pb.DiscardSetAsideRequest, grpc_context: Context
    ) -> pb.DiscardSetAsideResponse:
        with self._status_codes(grpc_context):
            return pb.DiscardSetAsideResponse(count=await self._system.targets.discard_set_aside(request.target))

    async def _clip_chunks(self, request: pb.GetClipRequest) -> AsyncGenerator[bytes, None]:
        clip = await self._system.store.clip(
            request.incident_id, request.time_s if request.HasField("time_s") else None
        )
        for start in range(0, len(clip), _CHUNK_BYTES):
            yield clip[start : start + _CHUNK_BYTES]

    def _while_read(self, responses: AsyncGenerator[T, None]) -> AbstractAsyncContextManager[AsyncIterator[T]]:
        return aclosing(while_read(responses, self._idle_s))

    async def _next(self, requests: AsyncIterator[T]) -> T | None:
        async with waiting_for_client(self._idle_s, "sent"):
            return await anext(requests, None)

    async def _payloads(self, first: Any, rest: Any, field: str) -> AsyncIterator[bytes]:
        request, awaits_end = first, isinstance(first, pb.AnalyzeFramesRequest) and first.HasField("resume")
        while request is not None:
            awaits_end = awaits_end and not request.end
            if payload := getattr(request, field):
                yield payload
            with _idleness_is_a_cut(awaits_end):
                request = await self._next(rest)
        if awaits_end:
            raise CutOffError("the frames stopped without a message that has `end` set")

    def _status_of(self, error: Exception) -> tuple[grpc.StatusCode, str] | None:
        return next(((code, str(error)) for kind, code in _CODES.items() if isinstance(error, kind)), None)

    @contextmanager
    def _status_codes(self, context: Context) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if status := self._status_of(error):
                context.set_code(status[0])
                context.set_details(status[1])
            raise
