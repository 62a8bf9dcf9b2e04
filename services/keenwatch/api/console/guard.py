"""Keep other sites out: their pages may link to the console, but not drive it, read it or frame it."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    loopback_only: bool
    """With no token, a site could point its own name at 127.0.0.1 and so become the console's origin."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        refusal = self._refusal(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (PlainTextResponse(refusal, 403) if refusal else self.app)(scope, receive, send_guarded)

    def _refusal(self, method: str, headers: Headers) -> str | None:
        if self.loopback_only and not _is_loopback(headers.get("host", "")):
            return "Without a token, the console answers only as localhost or 127.0.0.1."
        follows_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        if _is_from_elsewhere(headers) and not follows_link:
            return "The console takes no requests from other sites."
        return None


def _is_from_elsewhere(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site only over TLS or to loopback, and Origin with every POST. Programs send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    return False
