"""What every route works with: the system, its settings and the templates."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse

from keenwatch.api.console import assets
from keenwatch.api.console.options import has_automatic_name
from keenwatch.config.settings import Settings
from keenwatch.coordinator.system import System
from keenwatch.core import limits
from keenwatch.outputs.views import views
from keenwatch.store import decisions, incidents, streams
from keenwatch_client.v1 import keenwatch_pb2 as pb

_ORIGINS = {
    "Removed cameras": pb.Stream.ORIGIN_CAMERA,
    "Pushed streams": pb.Stream.ORIGIN_PUSHED,
    "Recordings": pb.Stream.ORIGIN_RECORDING,
}


def sentence(text: object) -> str:
    words = str(text)
    return f"{words[:1].upper()}{words[1:].removesuffix('.')}."


templates = views(__package__)
templates.filters["sentence"] = sentence
templates.tests["automatically_named"] = has_automatic_name
templates.globals |= {"assets": assets.PREFIX, "limits": limits}


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.settings: Settings = request.app.state.settings
        self.system: System = request.app.state.system

    async def page(self, template: str, status: pb.GetStatusResponse | None = None, **values: Any) -> Response:
        return _page(self.request, template, 200, parts=(status or await self.system.status()).parts, **values)

    async def incidents(self, **filters: Any) -> pb.ListIncidentsResponse:
        return await self.system.store.database.read(incidents.listed, pb.ListIncidentsRequest(**filters))

    async def decisions(self, pages: int = 1, **filters: Any) -> list[pb.Decision]:
        request, found = pb.ListDecisionsRequest(page_size=limits.MAX_PAGE, **filters), list[pb.Decision]()
        for _ in range(pages):
            page = await self.system.store.database.read(decisions.listed, request)
            found += [stored.decision for stored in page.decisions]
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        return found

    async def stream_names(self, chosen: str) -> dict[str, list[str]]:
        """All that a filter can name, under headings."""
        groups = {"Cameras": [camera.name for camera in await self.cameras()]}
        for heading, origin in _ORIGINS.items():
            groups[heading] = [*await self.system.store.database.read(streams.names, origin, limits.MAX_PAGE)]
        groups["Removed cameras"] = [name for name in groups["Removed cameras"] if name not in groups["Cameras"]]
        is_listed = not chosen or any(chosen in names for names in groups.values())
        return {heading: names for heading, names in groups.items() if names} | (
            {} if is_listed else {"Other": [chosen]}
        )

    async def cameras(self) -> list[pb.Camera]:
        """By name, with door2 before door10."""

        def padded(camera: pb.Camera) -> str:
            return re.sub(r"\d+", lambda number: number[0].zfill(limits.MAX_CAMERA_NAME), camera.name.lower())

        return sorted(await self.system.fleet.listed(), key=padded)

    async def camera(self, name: str) -> pb.Camera | None:
        return next((camera for camera in await self.system.fleet.listed() if camera.name == name), None)

    def questions(self, stream: str, rules: Iterable[pb.Rule]) -> dict[str, str]:
        """What each margin's name stands for."""
        profile = self.system.service.profile
        asked = {name: proposition.question for name, proposition in profile.propositions.items()}
        matched = dict.fromkeys(profile.phrase_tiers, "Does it look more alarming than ordinary?")
        worded = {name: rule.words for name, rule in self.settings.camera(stream).rules.items()}
        worded |= {rule.name: rule.text or rule.object for rule in rules}
        return matched | asked | {profile.rule_margin(name): words for name, words in worded.items()}


async def _visit(request: Request) -> Visit:
    """A coroutine, because FastAPI gives anything else to a thread."""
    return Visit(request)


Visiting = Annotated[Visit, Depends(_visit)]


def see_other(path: str) -> Response:
    return RedirectResponse(path, 303)


def answer(request: Request, template: str, message: str, code: int) -> Response:
    """A page for a person, and the bare message for a script."""
    if "text/html" in request.headers.get("accept", ""):
        return _page(request, template, code, parts=[], message=message)
    return PlainTextResponse(message, code)


def _page(request: Request, template: str, code: int, **values: Any) -> Response:
    html = templates.get_template(template).render(values, code=code, settings=request.app.state.settings)
    return HTMLResponse(html, code)
