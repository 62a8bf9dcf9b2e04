"""The wall of cameras, and each camera's page."""

from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel, NonNegativeInt

from keenwatch.api.console.options import OptionsForm
from keenwatch.api.console.visit import Visit, Visiting, see_other
from keenwatch.config.camera_urls import changed_url
from keenwatch.core.errors import InputError, NotFoundError
from keenwatch.core.limits import MAX_PAGE
from keenwatch.store import cameras
from keenwatch.store.streams import camera_stream
from keenwatch_client.v1 import keenwatch_pb2 as pb

router = APIRouter()

_LATEST_INCIDENTS = 6
_CURVE_S = 300


class SourceForm(BaseModel):
    url: str = ""
    username: str = ""
    password: str = ""
    forget_login: bool = False

    def source(self) -> pb.CameraSource:
        login = {"username": self.username, "password": self.password}
        return pb.CameraSource(url=self.url.strip(), forget_login=self.forget_login, **login)


class NewCameraForm(SourceForm):
    name: str


class CameraOptionsForm(OptionsForm):
    revision: str = ""


class TriedRuleForm(OptionsForm):
    row: NonNegativeInt


@router.get("/")
async def wall(visit: Visiting) -> Response:
    watched = await visit.cameras()
    latest = await visit.incidents(page_size=_LATEST_INCIDENTS)
    alarms = (await visit.incidents(open_only=True, page_size=MAX_PAGE)).incidents
    alarmed = {
        alarm.stream.name
        for alarm in alarms
        if alarm.stream.origin == pb.Stream.ORIGIN_CAMERA and not alarm.false_alarm
    }
    return await visit.page("wall.html", cameras=watched, latest=latest.incidents, alarmed=alarmed)


@router.get("/add-camera")
async def new_camera(visit: Visiting) -> Response:
    return await visit.page("add_camera.html")


@router.post("/cameras")
async def add(visit: Visiting, form: Annotated[NewCameraForm, Form()]) -> Response:
    camera = await visit.system.fleet.add(form.name.strip(), form.source(), pb.StreamOptions())
    return see_other(f"/cameras/{camera.name}")


@router.get("/cameras/{name}")
async def camera_page(visit: Visiting, name: str) -> Response:
    camera = await _camera(visit, name)
    inherited = visit.settings.camera(name)
    since_s = max(camera.latest.end_s - _CURVE_S, camera.added_s)
    recent = await visit.decisions(stream_id=camera_stream(name).id, since_s=since_s)
    own = {"stream": name, "since_s": camera.added_s}
    alarms = await visit.incidents(**own, open_only=True, false_alarm=False)
    return await visit.page(
        "camera.html",
        camera=camera,
        inherited=inherited,
        objects=visit.system.service.known_objects(),
        configured_zones=[" ".join(f"{100 * x:g},{100 * y:g}" for x, y in zone) for zone in inherited.zones.values()],
        decisions=recent,
        questions=visit.questions(name, camera.options.rules),
        alarms=[alarm for alarm in alarms.incidents if alarm.stream.origin == pb.Stream.ORIGIN_CAMERA],
        latest=(await visit.incidents(**own, page_size=_LATEST_INCIDENTS)).incidents,
    )


@router.post("/cameras/{name}/options")
async def change_options(visit: Visiting, name: str, form: Annotated[CameraOptionsForm, Form()]) -> Response:
    before = (await _camera(visit, name)).options
    options = form.options(visit.settings.camera(name), before.rules)
    options.revision = form.revision
    options.scores_only, options.scorer = before.scores_only, before.scorer  # The form has no fields for these.
    saved = await visit.system.fleet.update(name, None, options)
    return see_other(f"/cameras/{name}?revision={saved.options.revision}")


@router.post("/cameras/{name}/try-rule")
async def try_rule(visit: Visiting, name: str, form: Annotated[TriedRuleForm, Form()]) -> dict[str, Any]:
    tried = await visit.system.fleet.try_rule(name, form.rule(form.row), form.zones())
    return {"probability": tried.probability, "boxes": [(box.x1, box.y1, box.x2, box.y2) for box in tried.boxes]}


@router.post("/cameras/{name}/source")
async def change_source(visit: Visiting, name: str, form: Annotated[SourceForm, Form()]) -> Response:
    stored, source = (await visit.system.store.database.read(cameras.listed)).get(name), form.source()
    if stored and urlsplit(stored.url).password and not form.forget_login:
        changed = changed_url(stored.url, source.url, source.username, source.password)
        if not urlsplit(changed).password:
            raise InputError("that is another host, so type the password again, or tick that it needs no login")
    await visit.system.fleet.update(name, source, None)
    return see_other(f"/cameras/{name}")


@router.post("/cameras/{name}/remove")
async def remove(visit: Visiting, name: str) -> Response:
    await visit.system.fleet.remove(name)
    return see_other("/")


@router.post("/cameras/{name}/erase")
async def erase(visit: Visiting, name: str) -> Response:
    await visit.system.erase(pb.EraseRequest(stream_id=camera_stream(name).id))
    return see_other(f"/cameras/{name}")


async def _camera(visit: Visit, name: str) -> pb.Camera:
    if camera := await visit.camera(name):
        return camera
    raise NotFoundError(f"there is no camera named {name}")
