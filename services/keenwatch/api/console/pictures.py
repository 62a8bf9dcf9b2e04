"""Cameras' latest pictures. A wall gets all of its own in one answer, since each request costs a trip through Serve."""

import asyncio
import io
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from PIL import Image

from keenwatch.api.console.visit import Visiting
from keenwatch.core.errors import NotFoundError
from keenwatch.core.limits import MAX_FRAME_SIDE, MAX_PAGE
from keenwatch.outputs.views import inline_jpeg

router = APIRouter()


@router.get("/pictures")
async def pictures(
    visit: Visiting,
    camera: Annotated[list[str], Query(max_length=MAX_PAGE)],
    width: Annotated[int, Query(ge=1, le=MAX_FRAME_SIDE)],
) -> dict[str, str]:
    """Data URLs by name, for the cameras that have a picture. None is much wider than `width`."""
    jpegs = {}

    async def fetch(name: str) -> None:
        with suppress(NotFoundError):
            jpegs[name] = (await visit.system.fleet.picture(name)).jpeg

    await asyncio.gather(*map(fetch, set(camera)))
    return await asyncio.to_thread(lambda: {name: inline_jpeg(_reduced(jpeg, width)) for name, jpeg in jpegs.items()})


def _reduced(jpeg: bytes, width: int) -> bytes:
    """By a half, a quarter or an eighth, which the decoder does for nothing."""
    image = Image.open(io.BytesIO(jpeg))
    if image.width < 2 * width:
        return jpeg
    image.draft("RGB", (width, 1))
    image.save(smaller := io.BytesIO(), "JPEG")
    return smaller.getvalue()
