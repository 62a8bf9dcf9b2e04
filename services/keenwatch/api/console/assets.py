"""Styles and scripts, under an address that changes with their contents, so that a browser need never ask twice."""

import hashlib
from importlib.resources import files

from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_PACKAGES = ("keenwatch.api.console", "keenwatch.outputs")
_CONTENTS = sorted(file.read_bytes() for name in _PACKAGES for file in (files(name) / "static").iterdir())

PREFIX = f"/static/{hashlib.sha256(b''.join(_CONTENTS)).hexdigest()[:12]}"


class Assets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(packages=[(name, "static") for name in _PACKAGES])

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
        return response
