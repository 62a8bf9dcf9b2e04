"""Upload a recording. One request carries the file in and the progress out, so it stays with one replica."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from keenwatch.api.console.options import OptionsForm
from keenwatch.api.console.visit import Visiting, sentence, templates
from keenwatch.core.errors import InputError
from keenwatch_client import Results
from keenwatch_client.v1 import keenwatch_pb2 as pb

router = APIRouter(prefix="/recordings")


class Upload(OptionsForm):
    name: str


@router.get("")
async def upload_page(visit: Visiting) -> Response:
    return await visit.page("recordings.html", objects=visit.system.service.known_objects())


async def _analysis(visit: Visiting, upload: Annotated[Upload, Query()]) -> AsyncIterator[AsyncIterator[str]]:
    """As a dependency it is closed however the response ends, which stops the work and deletes the file."""
    options = upload.options(visit.settings)
    options.stream = upload.name
    questions = visit.questions(upload.name, options.rules)
    async with aclosing(visit.system.calls.upload(options, visit.request.stream(), "console")) as events:
        # The first event comes once the file is in. A response that began sooner would take the body from under it.
        first = await anext(events)
        yield _lines(first, events, questions)


@router.post("")
async def analyze(lines: Annotated[AsyncIterator[str], Depends(_analysis)]) -> Response:
    return StreamingResponse(lines, media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"})


async def _lines(first: pb.Event, events: AsyncIterator[pb.Event], questions: dict[str, str]) -> AsyncIterator[str]:
    """JSON lines of progress, and then one with the `html` of the results or with a `problem`."""
    results, duration_s = Results([first]), first.progress.duration_s
    yield _line(time_s=0, duration_s=duration_s)
    try:
        async for event in events:
            results.add(event)
            if time_s := event.decision.end_s or event.progress.time_s:
                yield _line(time_s=time_s, duration_s=duration_s)
    except InputError as error:
        yield _line(problem=sentence(error))
    else:
        yield _line(html=templates.get_template("analysed.html").render(video=results, questions=questions))


def _line(**fields: object) -> str:
    return json.dumps(fields) + "\n"
