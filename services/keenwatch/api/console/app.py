"""The console's ASGI application. It keeps no state, so any replica can answer any request."""

from fastapi import FastAPI, Response

from keenwatch.api.console import assets, cameras, incidents, pictures, problems, recordings, search, sign_in
from keenwatch.api.console.bodies import LimitedBodies
from keenwatch.api.console.guard import Guard
from keenwatch.api.console.visit import see_other
from keenwatch.config.settings import Settings
from keenwatch.coordinator.system import System


def console(settings: Settings, system: System) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        exception_handlers=problems.HANDLERS,
        redirect_slashes=False,
        # Open pages poll, which would bury the pipeline's traces.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.settings, app.state.system = settings, system
    for pages in (cameras, incidents, pictures, recordings, search):
        app.include_router(pages.router)
    app.mount(assets.PREFIX, assets.Assets())

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(await system.metrics(), media_type="text/plain; version=0.0.4")

    app.add_middleware(LimitedBodies, idle_s=settings.live.idle_s)
    if settings.token:
        sign_in.demand_token(app, settings.token, settings)
    else:
        app.get("/sign-in")(lambda: see_other("/"))
    app.add_middleware(Guard, loopback_only=settings.token is None)
    return app
