"""The wall of cameras, and each camera's page."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel, NonNegativeInt

from keenwatch.api.console.options import OptionsForm
from keenwatch.api.console.visit import Visit, Visiting, see_other
from keenwatch.core.errors import NotFoundError
from keenwatch.core.limits import MAX_PAGE
from keenwatch.store.streams import camera_stream
from keenwatch_client.v1 import keenwatch_pb2 as pb

router = APIRouter()

_LATEST_INCIDENTS = 6
_CURVE_S = 300


class SourceForm(BaseModel):
    url: str
    username: str = ""
    password: str = ""

    def source(self) -> pb.CameraSource:
        return pb.CameraSource(url=self.url.strip(), username=self.username, password=self.password)


class NewCameraForm(SourceForm):
    name: str


class TriedRuleForm(OptionsForm):
    row: NonNegativeInt


@router.get("/")
async def wall(visit: Visiting) -> Response:
    cameras = await visit.cameras()
    latest = await visit.incidents(page_size=_LATEST_INCIDENTS)
    alarms = (await visit.incidents(open_only=True, page_size=MAX_PAGE)).incidents
    alarmed = {
        alarm.stream.name
        for alarm in alarms
        if alarm.stream.origin == pb.Stream.ORIGIN_CAMERA and not alarm.false_alarm
    }
    return await visit.page("wall.html", cameras=cameras, latest=latest.incidents, alarmed=alarmed)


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
    recent = await visit.decisions(stream_id=camera_stream(name).id, since_s=camera.latest.end_s - _CURVE_S)
    return await visit.page(
        "camera.html",
        camera=camera,
        inherited=inherited,
        objects=visit.system.service.known_objects(),
        configured_zones=[" ".join(f"{100 * x:g},{100 * y:g}" for x, y in zone) for zone in inherited.zones.values()],
        decisions=recent,
        questions=visit.questions(name, camera.options.rules),
        latest=(await visit.incidents(stream=name, page_size=_LATEST_INCIDENTS)).incidents,
    )


@router.post("/cameras/{name}/options")
async def change_options(visit: Visiting, name: str, form: Annotated[OptionsForm, Form()]) -> Response:
    before, options = (await _camera(visit, name)).options, form.options(visit.settings.camera(name))
    options.scores_only, options.scorer = before.scores_only, before.scorer  # The form has no fields for these.
    await visit.system.fleet.update(name, None, options)
    return see_other(f"/cameras/{name}")


@router.post("/cameras/{name}/try-rule")
async def try_rule(visit: Visiting, name: str, form: Annotated[TriedRuleForm, Form()]) -> dict[str, Any]:
    tried = await visit.system.fleet.try_rule(name, form.rule(form.row), form.zones())
    return {"probability": tried.probability, "boxes": [(box.x1, box.y1, box.x2, box.y2) for box in tried.boxes]}


@router.post("/cameras/{name}/source")
async def change_source(visit: Visiting, name: str, form: Annotated[SourceForm, Form()]) -> Response:
    await visit.system.fleet.update(name, form.source(), None)
    return see_other(f"/cameras/{name}")


@router.post("/cameras/{name}/remove")
async def remove(visit: Visiting, name: str) -> Response:
    await visit.system.fleet.remove(name)
    return see_other("/")


async def _camera(visit: Visit, name: str) -> pb.Camera:
    if camera := await visit.camera(name):
        return camera
    raise NotFoundError(f"there is no camera named {name}")
