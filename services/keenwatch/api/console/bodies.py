"""Limits on a request's body: its size, and how long it may stall."""

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keenwatch.api.console import recordings
from keenwatch.api.idle import waiting_for_client

_MAX_FORM_BYTES = 2**17


class LimitedBodies:
    def __init__(self, app: ASGIApp, idle_s: float) -> None:
        self._app, self._idle_s = app, idle_s
        self._small = RequestBodyLimitMiddleware(app, _MAX_FORM_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_more = scope["type"] == "http"

        async def receive_in_time() -> Message:
            nonlocal has_more
            if not has_more:  # The wait is now for the client to leave, which may take any time.
                return await receive()
            async with waiting_for_client(self._idle_s, "sent"):
                message = await receive()
            has_more = message.get("more_body", False)
            return message

        is_upload = scope.get("path") == recordings.router.prefix  # The system limits its size.
        await (self._app if is_upload else self._small)(scope, receive_in_time, send)
