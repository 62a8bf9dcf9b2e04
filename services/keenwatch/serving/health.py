"""Standard gRPC health, answered in the proxy: SERVING while a Coordinator answers and says that it can score."""

import asyncio
import time
from typing import Any

from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from ray import serve

from keenwatch.serving.hooks import answer_in_proxy
from keenwatch.serving.resend import ask
from keenwatch_client.v1 import keenwatch_pb2 as pb

APPLICATION = "keenwatch"
_SERVICES = ("", pb.DESCRIPTOR.services_by_name["KeenwatchService"].full_name)
_POLL_S = 1.5
_ANSWER_S = 4
_SILENCE_S = 10  # One lost answer is a busy Coordinator, or one of several.


def add_health(server: Any) -> None:
    servicer = health.aio.HealthServicer()
    answer_in_proxy(server, health.SERVICE_NAME)
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    servicer.follower = asyncio.get_running_loop().create_task(_follow(servicer))


async def _follow(servicer: Any) -> None:
    serving, heard_s = False, time.monotonic()
    coordinator: Any = None
    while True:
        status = health_pb2.HealthCheckResponse.SERVING if serving else health_pb2.HealthCheckResponse.NOT_SERVING
        for service in _SERVICES:
            await servicer.set(service, status)
        await asyncio.sleep(_POLL_S)
        try:
            coordinator = coordinator or await asyncio.to_thread(serve.get_app_handle, APPLICATION)
            serving, heard_s = await ask(coordinator.can_score.remote(), _ANSWER_S), time.monotonic()
        except Exception:  # Not deployed yet, restarting or hung.
            serving = serving and time.monotonic() - heard_s < _SILENCE_S
