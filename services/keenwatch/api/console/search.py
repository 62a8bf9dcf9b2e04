"""The page that finds moments by what they show."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, FiniteFloat

from keenwatch.api.console.visit import Visiting
from keenwatch.core.errors import InputError
from keenwatch_client.v1 import keenwatch_pb2 as pb

router = APIRouter()

_HITS = 24


class Asked(BaseModel):
    words: str = ""
    like_incident: str = ""
    stream: str = ""
    since_s: FiniteFloat | None = None
    until_s: FiniteFloat | None = None


@router.get("/search")
async def search(visit: Visiting, asked: Annotated[Asked, Query()]) -> Response:
    hits, problem = None, ""
    if asked.words or asked.like_incident:
        fields = asked.model_dump(exclude={"like_incident" if asked.words else "words"})
        try:
            hits = await visit.system.search.find(pb.SearchRequest(**fields, limit=_HITS))
        except InputError as error:  # On this page, so that what was typed stays.
            problem = str(error)
    names = await visit.stream_names(asked.stream)
    return await visit.page("search.html", search=asked, hits=hits, problem=problem, names=names)
