"""The console's ASGI application."""

from fastapi import FastAPI

from keenwatch.serving.system import System
from keenwatch.settings import Settings


def console(settings: Settings, system: System) -> FastAPI:
    return FastAPI(openapi_url=None)
