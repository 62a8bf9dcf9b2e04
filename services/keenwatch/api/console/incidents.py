"""The incident feed, and each incident's page and evidence."""

import re
import zlib
from pathlib import PurePath
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel, FiniteFloat

from keenwatch.api.console.ranges import ranged
from keenwatch.api.console.visit import Visiting, see_other
from keenwatch.core.errors import NotFoundError
from keenwatch.store import incidents, pending_reviews
from keenwatch_client.v1 import keenwatch_pb2 as pb

router = APIRouter(prefix="/incidents")

Status = Literal["", "new", "open", "described", "confirmed", "unreviewed", "dismissed", "real", "false-alarm"]

_PAGE_SIZE = 25
_NAME_LENGTH = 64
_CURVE_BEFORE_S, _CURVE_AFTER_S = 20, 10
_STATUS_FILTERS: dict[Status, dict[str, Any]] = {
    "": {},
    "new": {"false_alarm": False, "real": False},
    "open": {"open_only": True, "false_alarm": False},
    "described": {"verdict": pb.Incident.VERDICT_DESCRIBED, "false_alarm": False},
    "confirmed": {"verdict": pb.Incident.VERDICT_CONFIRMED, "false_alarm": False},
    "unreviewed": {"verdict": pb.Incident.VERDICT_UNREVIEWED, "false_alarm": False},
    "dismissed": {"verdict": pb.Incident.VERDICT_DISMISSED, "false_alarm": False},
    "real": {"real": True},
    "false-alarm": {"false_alarm": True},
}


class Search(BaseModel):
    text: str = ""
    stream: str = ""
    status: Status = ""
    since_s: FiniteFloat | None = None
    until_s: FiniteFloat | None = None
    page_token: str = ""

    def address(self, page_token: str = "") -> str:
        fields = self.model_copy(update={"page_token": page_token}).model_dump(exclude_defaults=True)
        return f"/incidents?{urlencode(fields)}".removesuffix("?")


@router.get("")
async def feed(visit: Visiting, search: Annotated[Search, Query()]) -> Response:
    # The status holds the log's cursor, which every change moves. While it stands, an open page costs no search.
    status = await visit.system.status()
    troubles = b"".join(part.SerializeToString() for part in status.parts if part.error)
    version = {"ETag": f'"{status.cursor}-{zlib.crc32(troubles)}"'}
    if status.HasField("cursor") and visit.request.headers.get("if-none-match") == version["ETag"]:
        return Response(status_code=304, headers=version)
    filters = search.model_dump(exclude={"status"}) | _STATUS_FILTERS[search.status]
    found = await visit.incidents(page_size=_PAGE_SIZE, **filters)
    names = await visit.stream_names(search.stream)
    response = await visit.page("feed.html", status, search=search, found=found, names=names, statuses=_STATUS_FILTERS)
    response.headers.update(version)
    return response


@router.get("/{incident_id}")
async def incident_page(visit: Visiting, incident_id: str, time_s: FiniteFloat | None = None) -> Response:
    stored = await visit.system.store.database.read(incidents.get, incident_id)
    incident, stream = stored.incident, stored.stream
    until_s = None if stored.open else incident.end_s + _CURVE_AFTER_S
    decisions = await visit.decisions(stream_id=stream.id, since_s=incident.start_s - _CURVE_BEFORE_S, until_s=until_s)
    if stored.open and decisions:
        incident.end_s = max(incident.end_s, decisions[-1].end_s)
    camera = await visit.camera(stream.name) if stream.origin == pb.Stream.ORIGIN_CAMERA else None
    questions = visit.questions(stream.name, camera.options.rules if camera else ())
    if incident.rule and incident.tags:
        questions[visit.system.service.profile.rule_margin(incident.rule)] = incident.tags[
            0
        ]  # The rule as it was worded then.
    # The player starts on what the page describes, which is the latest finding unless another is asked for.
    shown_s = time_s if time_s is not None else incident.snapshots[0].time_s if incident.snapshots else incident.start_s
    return await visit.page(
        "incident.html",
        stored=stored,
        camera=camera,
        decisions=decisions,
        questions=questions,
        shown_s=shown_s,
        clip_name=_clip_name(visit, stored),
        clip=incidents.clip_nearest(stored, shown_s),
        review_is_owed=await visit.system.store.database.read(pending_reviews.is_owed, incident.id),
    )


@router.post("/{incident_id}/mark")
async def mark(
    visit: Visiting,
    incident_id: str,
    false_alarm: Annotated[bool, Form()] = False,
    real: Annotated[bool, Form()] = False,
) -> Response:
    marked = await visit.system.store.write(incidents.mark, incident_id, false_alarm, real)
    return see_other(f"/incidents/{marked.incident.id}")


@router.post("/{incident_id}/erase")
async def erase(visit: Visiting, incident_id: str) -> Response:
    await visit.system.erase(pb.EraseRequest(incident_id=incident_id))
    return see_other("/incidents")


def _clip_name(visit: Visiting, stored: pb.StoredIncident) -> str:
    """Its camera and its time in that camera's zone, or its recording and its place in that."""
    name, start_s = stored.stream.name, stored.incident.start_s
    if stored.stream.origin == pb.Stream.ORIGIN_RECORDING:
        name, when = PurePath(name).stem, f"at {start_s // 60:.0f}m{int(start_s % 60):02}s"
    else:
        time_s = start_s if stored.stream.origin == pb.Stream.ORIGIN_CAMERA else stored.stored_s
        when = visit.settings.camera(name).local_time(time_s).strftime("%Y-%m-%d %H.%M.%S")
    return re.sub(r"[^\w. -]+", "_", f"{name[:_NAME_LENGTH]} {when}.mp4")


@router.get("/{incident_id}/clip.mp4")
async def clip(visit: Visiting, incident_id: str, time_s: FiniteFloat | None = None) -> Response:
    return ranged(visit.request.headers, await visit.system.store.clip(incident_id, time_s), "video/mp4")


@router.get("/{incident_id}/snapshots/{address:path}")
async def snapshot(visit: Visiting, incident_id: str, address: str) -> Response:
    for each in (await visit.system.store.incident(incident_id)).incident.snapshots:
        if each.address == address and each.jpeg:
            # No address is ever used for another picture.
            return Response(each.jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})
    raise NotFoundError("the snapshot is no longer kept")
