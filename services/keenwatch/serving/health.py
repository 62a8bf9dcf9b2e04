"""Standard gRPC health, answered in the proxy: SERVING while every deployment has a replica to take calls."""

import asyncio
from typing import Any

from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from ray import serve

from keenwatch.serving.hooks import answer_in_proxy
from keenwatch_client.v1 import keenwatch_pb2 as pb

APPLICATION = "keenwatch"
_SERVICES = ("", pb.DESCRIPTOR.services_by_name["KeenwatchService"].full_name)
_POLL_S = 1.0


def add_health(_: object, server: Any) -> None:
    servicer = health.aio.HealthServicer()
    answer_in_proxy(server, health.SERVICE_NAME)
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    servicer.follower = asyncio.get_running_loop().create_task(_follow(servicer))


async def _follow(servicer: Any) -> None:
    serving = False
    while True:
        status = health_pb2.HealthCheckResponse.SERVING if serving else health_pb2.HealthCheckResponse.NOT_SERVING
        for service in _SERVICES:
            await servicer.set(service, status)
        await asyncio.sleep(_POLL_S)
        serving = await asyncio.to_thread(_is_serving)


def _is_serving() -> bool:
    try:
        deployments = serve.status().applications[APPLICATION].deployments.values()
    except Exception:  # Not deployed yet, or the controller is restarting.
        return False
    return bool(deployments) and all(d.status == "HEALTHY" or "RUNNING" in d.replica_states for d in deployments)
