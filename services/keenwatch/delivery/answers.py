"""What an HTTP receiver's answer means, and its reason in words that are safe to show."""

import asyncio
import re
from collections.abc import Iterable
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


def is_for_good(status: int) -> bool:
    return 400 <= status < 500 and status not in _NOT_ABOUT_THE_UPDATE


async def check(response: httpx.Response, secrets: Iterable[str]) -> None:
    """Closes a streamed response, and raises unless it is a success. `secrets` are the values of private headers."""
    try:
        text = await _start_of(response)
    finally:
        await response.aclose()
    if response.is_success:
        return
    answer = f"it answers {response.status_code}"
    if not is_for_good(
        response.status_code
    ):  # An outage's page often differs each time, and each change would be logged.
        raise DeliveryError(answer)
    request = response.request
    signed = (request.headers.get(name, "") for name in ("authorization", "webhook-signature"))
    reason = without_secrets(text, [str(request.url), *signed, *secrets])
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


def without_secrets(text: str, private: Iterable[str], *, short_ones_too: bool = False) -> str:
    """One short line. Receivers often repeat the request, and any part of its address may be a secret."""
    pieces = {form for value in private for piece in re.split(r"[/?&=:@, ]", value) for form in (piece, unquote(piece))}
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        if len(piece) >= _SHORTEST_SECRET:
            text = text.replace(piece, "***")
        elif short_ones_too:
            text = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", text)
    words = "".join(character if character.isprintable() else " " for character in text).split()
    return " ".join(words)[:_SHOWN_CHARACTERS]
