"""Standard gRPC health, answered in the proxy: SERVING while every stage that scoring needs has a replica."""

import asyncio
from typing import Any

from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from ray import serve

from keenwatch.serving.hooks import answer_in_proxy
from keenwatch_client.v1 import keenwatch_pb2 as pb

APPLICATION = "keenwatch"
_SERVICES = ("", pb.DESCRIPTOR.services_by_name["KeenwatchService"].full_name)
_NEEDED = ("Coordinator", "Encoder", "Reasoner")
_POLL_S = {False: 1, True: 5}  # By whether it is serving. Each poll makes Serve's controller list all that it knows.


def add_health(server: Any) -> None:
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
        await asyncio.sleep(_POLL_S[serving])
        serving = await asyncio.to_thread(_is_serving)


def _is_serving() -> bool:
    try:
        deployments = serve.status().applications[APPLICATION].deployments
        return all("RUNNING" in deployments[name].replica_states for name in _NEEDED)
    except Exception:  # Not deployed yet, or the controller is restarting.
        return False
