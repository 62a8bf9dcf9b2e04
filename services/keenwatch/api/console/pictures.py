"""Cameras' latest pictures. A wall gets all of its own in one answer, since each request costs a trip through Serve."""

import asyncio
import io
import time
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query
from PIL import Image

from keenwatch.api.console.visit import Visiting
from keenwatch.core.errors import NotFoundError
from keenwatch.core.limits import MAX_FRAME_SIDE, MAX_PAGE
from keenwatch.outputs.views import inline_jpeg
from keenwatch_client.v1 import keenwatch_pb2 as pb

router = APIRouter()


@router.get("/pictures")
async def pictures(
    visit: Visiting,
    camera: Annotated[list[str], Query(max_length=MAX_PAGE)],
    width: Annotated[int, Query(ge=1, le=MAX_FRAME_SIDE)],
) -> dict[str, dict[str, Any]]:
    """By name, each picture's `source` as a data URL, and its `age_s`. None is much wider than `width`."""
    found, asked_s = {}, time.time()

    async def fetch(name: str) -> None:
        with suppress(NotFoundError):
            found[name] = await visit.system.fleet.picture(name)

    def shown(picture: pb.Snapshot) -> dict[str, Any]:
        return {"source": inline_jpeg(_reduced(picture.jpeg, width)), "age_s": asked_s - picture.time_s}

    await asyncio.gather(*map(fetch, set(camera)))
    return await asyncio.to_thread(lambda: {name: shown(picture) for name, picture in found.items()})


def _reduced(jpeg: bytes, width: int) -> bytes:
    """By a half, a quarter or an eighth, which the decoder does for nothing."""
    image = Image.open(io.BytesIO(jpeg))
    if image.width < 2 * width:
        return jpeg
    image.draft("RGB", (width, 1))
    image.save(smaller := io.BytesIO(), "JPEG")
    return smaller.getvalue()
