"""The clients' calls for cameras and for what is stored. Lists fetch their pages as they are read.

`**options` are the fields of `StreamOptions`, and `**filters` those of the list's request.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterable, Iterator
from typing import Any, cast

from keenwatch_client.v1 import keenwatch_pb2 as pb

_TIMEOUT_S = 60
_ERASE_TIMEOUT_S = 3600
_STATUS_TIMEOUT_S = 15  # A server that works answers sooner, even while its database hangs.


def _adding(name: str, url: str, username: str, password: str, options: dict[str, Any]) -> pb.AddCameraRequest:
    source = pb.CameraSource(url=url, username=username, password=password)
    return pb.AddCameraRequest(name=name, source=source, options=pb.StreamOptions(**options))


def _searching(words: str, filters: dict[str, Any]) -> pb.SearchRequest:
    return pb.SearchRequest(words=words, **filters) if words else pb.SearchRequest(**filters)


class Management:
    _stub: Any

    def status(self) -> pb.GetStatusResponse:
        return cast(pb.GetStatusResponse, self._call("GetStatus", pb.GetStatusRequest(), _STATUS_TIMEOUT_S))

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return cast(str, self._call("GetMetrics", pb.GetMetricsRequest()).text)

    def add_camera(self, name: str, url: str, *, username: str = "", password: str = "", **options: Any) -> pb.Camera:
        return cast(pb.Camera, self._call("AddCamera", _adding(name, url, username, password, options)).camera)

    def update_camera(
        self, name: str, *, source: pb.CameraSource | None = None, options: pb.StreamOptions | None = None
    ) -> pb.Camera:
        request = pb.UpdateCameraRequest(name=name, source=source, options=options)
        return cast(pb.Camera, self._call("UpdateCamera", request).camera)

    def remove_camera(self, name: str) -> None:
        self._call("RemoveCamera", pb.RemoveCameraRequest(name=name))

    def cameras(self) -> list[pb.Camera]:
        return list(self._call("ListCameras", pb.ListCamerasRequest()).cameras)

    def picture(self, camera: str) -> pb.Snapshot:
        return cast(pb.Snapshot, self._call("GetPicture", pb.GetPictureRequest(camera=camera)).picture)

    def try_rule(self, camera: str, rule: pb.Rule, *, zones: Iterable[pb.Zone] = ()) -> pb.TryRuleResponse:
        """Its score on the camera's latest picture. Nothing is saved."""
        return cast(pb.TryRuleResponse, self._call("TryRule", pb.TryRuleRequest(camera=camera, rule=rule, zones=zones)))

    def incidents(self, **filters: Any) -> Iterator[pb.StoredIncident]:
        return self._pages("ListIncidents", pb.ListIncidentsRequest(**filters), "incidents")

    def incident(self, incident_id: str) -> pb.StoredIncident:
        return cast(pb.StoredIncident, self._call("GetIncident", pb.GetIncidentRequest(id=incident_id)).incident)

    def mark(self, incident_id: str, *, false_alarm: bool = True, real: bool = False) -> pb.StoredIncident:
        """As a false alarm, or with `real`, as real. `false_alarm=False` alone takes either mark back."""
        request = pb.MarkIncidentRequest(id=incident_id, false_alarm=false_alarm and not real, real=real)
        return cast(pb.StoredIncident, self._call("MarkIncident", request).incident)

    def clip(self, incident_id: str, *, time_s: float | None = None) -> bytes:
        """The incident's first clip, or the one nearest `time_s`."""
        parts = self._call("GetClip", pb.GetClipRequest(incident_id=incident_id, time_s=time_s))
        return b"".join(part.chunk for part in parts)

    def search(self, words: str = "", **filters: Any) -> list[pb.Hit]:
        """Moments that show what the words say, or with `like_incident=ID`, that look like it. The best are first."""
        return list(self._call("Search", _searching(words, filters)).hits)

    def erase(self, **what: Any) -> int:
        """For good: `incident_id=ID`, or all of `stream=NAME`. Returns how many incidents went."""
        return int(self._call("Erase", pb.EraseRequest(**what), _ERASE_TIMEOUT_S).incidents)

    def decisions(self, **filters: Any) -> Iterator[pb.StoredDecision]:
        return self._pages("ListDecisions", pb.ListDecisionsRequest(**filters), "decisions")

    def watch(
        self, since: int | None = None, *, snapshots: bool = False, timeout: float | None = None
    ) -> Generator[pb.Update, None, None]:
        call = self._stub.Watch(pb.WatchRequest(since=since, snapshots=snapshots), timeout=timeout)
        try:
            yield from (response.update for response in call)
        finally:
            call.cancel()

    def set_aside(self, target: str = "") -> list[pb.SetAside]:
        """The updates that a webhook, or by default any target, has refused for good."""
        return list(self._call("ListSetAside", pb.ListSetAsideRequest(target=target)).updates)

    def resend_set_aside(self, target: str = "") -> int:
        """Returns how many are now queued to be sent again."""
        return int(self._call("ResendSetAside", pb.ResendSetAsideRequest(target=target)).count)

    def discard_set_aside(self, target: str = "") -> int:
        return int(self._call("DiscardSetAside", pb.DiscardSetAsideRequest(target=target)).count)

    def _call(self, method: str, request: Any, timeout_s: float = _TIMEOUT_S) -> Any:
        return getattr(self._stub, method)(request, timeout=timeout_s)

    def _pages(self, method: str, request: Any, field: str) -> Iterator[Any]:
        while True:
            page = self._call(method, request)
            yield from getattr(page, field)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


class AsyncManagement:
    _stub: Any

    async def status(self) -> pb.GetStatusResponse:
        return cast(pb.GetStatusResponse, await self._call("GetStatus", pb.GetStatusRequest(), _STATUS_TIMEOUT_S))

    async def metrics(self) -> str:
        return cast(str, (await self._call("GetMetrics", pb.GetMetricsRequest())).text)

    async def add_camera(
        self, name: str, url: str, *, username: str = "", password: str = "", **options: Any
    ) -> pb.Camera:
        return cast(pb.Camera, (await self._call("AddCamera", _adding(name, url, username, password, options))).camera)

    async def update_camera(
        self, name: str, *, source: pb.CameraSource | None = None, options: pb.StreamOptions | None = None
    ) -> pb.Camera:
        request = pb.UpdateCameraRequest(name=name, source=source, options=options)
        return cast(pb.Camera, (await self._call("UpdateCamera", request)).camera)

    async def remove_camera(self, name: str) -> None:
        await self._call("RemoveCamera", pb.RemoveCameraRequest(name=name))

    async def cameras(self) -> list[pb.Camera]:
        return list((await self._call("ListCameras", pb.ListCamerasRequest())).cameras)

    async def picture(self, camera: str) -> pb.Snapshot:
        return cast(pb.Snapshot, (await self._call("GetPicture", pb.GetPictureRequest(camera=camera))).picture)

    async def try_rule(self, camera: str, rule: pb.Rule, *, zones: Iterable[pb.Zone] = ()) -> pb.TryRuleResponse:
        request = pb.TryRuleRequest(camera=camera, rule=rule, zones=zones)
        return cast(pb.TryRuleResponse, await self._call("TryRule", request))

    def incidents(self, **filters: Any) -> AsyncIterator[pb.StoredIncident]:
        return self._pages("ListIncidents", pb.ListIncidentsRequest(**filters), "incidents")

    async def incident(self, incident_id: str) -> pb.StoredIncident:
        response = await self._call("GetIncident", pb.GetIncidentRequest(id=incident_id))
        return cast(pb.StoredIncident, response.incident)

    async def mark(self, incident_id: str, *, false_alarm: bool = True, real: bool = False) -> pb.StoredIncident:
        """As a false alarm, or with `real`, as real. `false_alarm=False` alone takes either mark back."""
        request = pb.MarkIncidentRequest(id=incident_id, false_alarm=false_alarm and not real, real=real)
        return cast(pb.StoredIncident, (await self._call("MarkIncident", request)).incident)

    async def clip(self, incident_id: str, *, time_s: float | None = None) -> bytes:
        parts = self._call("GetClip", pb.GetClipRequest(incident_id=incident_id, time_s=time_s))
        return b"".join([part.chunk async for part in parts])

    async def search(self, words: str = "", **filters: Any) -> list[pb.Hit]:
        return list((await self._call("Search", _searching(words, filters))).hits)

    async def erase(self, **what: Any) -> int:
        return int((await self._call("Erase", pb.EraseRequest(**what), _ERASE_TIMEOUT_S)).incidents)

    def decisions(self, **filters: Any) -> AsyncIterator[pb.StoredDecision]:
        return self._pages("ListDecisions", pb.ListDecisionsRequest(**filters), "decisions")

    async def watch(
        self, since: int | None = None, *, snapshots: bool = False, timeout: float | None = None
    ) -> AsyncGenerator[pb.Update, None]:
        call = self._stub.Watch(pb.WatchRequest(since=since, snapshots=snapshots), timeout=timeout)
        try:
            async for response in call:
                yield response.update
        finally:
            call.cancel()

    async def set_aside(self, target: str = "") -> list[pb.SetAside]:
        return list((await self._call("ListSetAside", pb.ListSetAsideRequest(target=target))).updates)

    async def resend_set_aside(self, target: str = "") -> int:
        return int((await self._call("ResendSetAside", pb.ResendSetAsideRequest(target=target))).count)

    async def discard_set_aside(self, target: str = "") -> int:
        return int((await self._call("DiscardSetAside", pb.DiscardSetAsideRequest(target=target))).count)

    def _call(self, method: str, request: Any, timeout_s: float = _TIMEOUT_S) -> Any:
        return getattr(self._stub, method)(request, timeout=timeout_s)

    async def _pages(self, method: str, request: Any, field: str) -> AsyncIterator[Any]:
        while True:
            page = await self._call(method, request)
            for item in getattr(page, field):
                yield item
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token
