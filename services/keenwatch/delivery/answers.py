"""What an HTTP receiver's answer means, and its reason in words that are safe to show."""

import asyncio
import re
from contextlib import suppress
from urllib.parse import unquote

import httpx

from keenwatch.delivery.courier import DeliveryError, RefusedError

# These are about the address, the credentials or the moment, so the next update would fare no better.
_NOT_ABOUT_THE_UPDATE = {401, 403, 404, 405, 407, 408, 421, 423, 425, 426, 429}
_READ_BYTES = 4096
_READ_S = 2
_SHOWN_CHARACTERS = 200
_SHORTEST_SECRET = 6


async def check(response: httpx.Response) -> None:
    """Closes a streamed response, and raises unless it is a success."""
    try:
        text = await _start_of(response)
    finally:
        await response.aclose()
    if response.is_success:
        return
    is_for_good = response.is_client_error and response.status_code not in _NOT_ABOUT_THE_UPDATE
    answer = f"it answers {response.status_code}"
    if not is_for_good:  # An outage's page often differs each time, and each change would be logged.
        raise DeliveryError(answer)
    reason = _shown(text, response.request)
    raise RefusedError(f"{answer}: {reason}" if reason else answer)


async def _start_of(response: httpx.Response) -> str:
    """Read raw, so that a compressed body cannot swell."""
    body = b""
    with suppress(httpx.HTTPError, TimeoutError):
        async with asyncio.timeout(_READ_S):
            async for chunk in response.aiter_raw():
                if len(body := body + chunk) >= _READ_BYTES:
                    break
    return body[:_READ_BYTES].decode(errors="replace")


def _shown(text: str, request: httpx.Request) -> str:
    """One short line. Receivers often repeat the request, and any part of its address may be a secret."""
    private = [str(request.url), *(request.headers.get(name, "") for name in ("authorization", "webhook-signature"))]
    pieces = {form for value in private for piece in re.split(r"[/?&=:@, ]", value) for form in (piece, unquote(piece))}
    for piece in sorted(pieces, key=len, reverse=True):
        if len(piece) >= _SHORTEST_SECRET:
            text = text.replace(piece, "***")
    words = "".join(character if character.isprintable() else " " for character in text).split()
    return " ".join(words)[:_SHOWN_CHARACTERS]
