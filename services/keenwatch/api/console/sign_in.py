"""Demand the server's token: as a bearer header from programs, and through a signed cookie from browsers."""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import FastAPI, Form, HTTPException, Request, Response
from pydantic import SecretStr
from starlette.middleware.sessions import SessionMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from keenwatch.api.console.visit import answer, see_other
from keenwatch.config.settings import Settings

_SIGNED_IN_S = 14 * 24 * 3600
_NEEDED = "This server needs its token. Reload the page to sign in."


def demand_token(app: FastAPI, token: SecretStr, settings: Settings) -> None:
    @app.get("/sign-in")
    async def sign_in_page(request: Request) -> Response:
        return see_other("/") if request.session.get("signed_in") else answer(request, "sign_in.html", _NEEDED, 200)

    @app.post("/sign-in")
    async def sign_in(request: Request, given: Annotated[str, Form(alias="token")] = "") -> Response:
        if not _matches(given.strip(), token.get_secret_value()):
            raise HTTPException(403, "That is not this server's token.")
        request.session["signed_in"] = True
        return see_other("/")

    @app.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        request.session.clear()
        response = see_other("/")
        response.headers["Clear-Site-Data"] = '"cache"'  # It holds snapshots.
        return response

    app.add_middleware(_TokenCheck, token=token)
    # The token signs the cookie and is not in it: browsers send a host's cookies to all of its ports.
    app.add_middleware(
        SessionMiddleware,
        secret_key=token.get_secret_value(),
        session_cookie=f"keenwatch-{settings.http_port}",
        max_age=_SIGNED_IN_S,
        https_only=settings.tls is not None,
    )


@dataclass(frozen=True)
class _TokenCheck:
    app: ASGIApp
    token: SecretStr

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or self._admits(request := Request(scope)):
            await self.app(scope, receive, send)
            return
        response = answer(request, "sign_in.html", _NEEDED, 401)
        response.headers["WWW-Authenticate"] = "Bearer"
        await response(scope, receive, send)

    def _admits(self, request: Request) -> bool:
        path: str = request.scope["path"]
        if path == "/sign-in" or path.startswith("/static/") or request.session.get("signed_in"):
            return True
        return _matches(request.headers.get("authorization", ""), f"Bearer {self.token.get_secret_value()}")


def _matches(given: str, right: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), right.encode())
