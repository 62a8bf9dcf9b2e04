"""Upload recordings, follow their analysis, and look at what came of it."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import FiniteFloat

from keenwatch.api.console.options import OptionsForm
from keenwatch.api.console.visit import Visiting, see_other
from keenwatch.core.limits import MAX_PAGE
from keenwatch.store import incidents, recordings
from keenwatch_client.v1 import keenwatch_pb2 as pb

router = APIRouter(prefix="/recordings")

StreamId = Annotated[int, Path(ge=0, lt=2**63)]

_PAGE_SIZE = 25
_PAGES_OF_DECISIONS = 50  # Over a day of video.


class Upload(OptionsForm):
    name: str


@router.get("")
async def listing(visit: Visiting, before_s: FiniteFloat | None = None) -> Response:
    found = await visit.system.store.database.read(recordings.listed, _PAGE_SIZE + 1, before_s)
    return await visit.page(
        "recordings.html",
        objects=visit.system.service.known_objects(),
        recordings=found[:_PAGE_SIZE],
        has_older=len(found) > _PAGE_SIZE,
        has_newer=before_s is not None,
    )


@router.post("")
async def upload(visit: Visiting, form: Annotated[Upload, Query()]) -> Response:
    options = form.options(visit.settings)
    options.stream = form.name
    await visit.system.uploads.take(options, visit.request.stream())
    return Response(status_code=202)


@router.get("/{stream_id}")
async def recording_page(visit: Visiting, stream_id: StreamId) -> Response:
    read = visit.system.store.database.read
    recording = await read(recordings.get, stream_id)
    return await visit.page(
        "recording.html",
        recording=recording,
        found=await read(incidents.of_stream, stream_id, MAX_PAGE),
        decisions=[] if recording.is_running else await visit.decisions(_PAGES_OF_DECISIONS, stream_id=stream_id),
        questions=visit.questions(recording.stream.name, ()),
    )


@router.post("/{stream_id}/cancel")
async def cancel(visit: Visiting, stream_id: StreamId) -> Response:
    await visit.system.store.write(recordings.cancel, stream_id)
    return see_other("/recordings")


@router.post("/{stream_id}/erase")
async def erase(visit: Visiting, stream_id: StreamId) -> Response:
    await visit.system.erase(pb.EraseRequest(stream_id=stream_id))
    return see_other("/recordings")
