"""Start the five deployments on an embedded Ray that stays on loopback. Only the gRPC port may listen elsewhere."""

import logging
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keenwatch.errors import InputError
from keenwatch.isolation import LOOPBACK, isolate_ray
from keenwatch.limits import MAX_MESSAGE_BYTES
from keenwatch.models.hub import fetch
from keenwatch.serving.data import prepared
from keenwatch.serving.door import Door
from keenwatch.settings import Settings
from keenwatch_client.v1 import keenwatch_pb2 as pb

_OBJECT_STORE_BYTES = 512 * 2**20  # Only messages from the proxy pass through it; stage calls go over gRPC.
_STAGE_MESSAGE_BYTES = 2**31 - 1


@contextmanager
def running(settings: Settings) -> Iterator[pb.GetInfoResponse]:
    """The system answers inside this context, and none of its processes outlives it."""
    profile = settings.resolved_profile()
    Door.of(settings).export()
    if settings.camera_urls() and profile.scorer == "captions":
        raise InputError("the caption scorer sees 5 s ahead, so it cannot watch a camera")
    _check_free(str(settings.host), settings.port)
    _check_free(LOOPBACK, settings.http_port)
    # Ray's home is directly under the temporary folder, since its socket paths must be short.
    with prepared(settings), tempfile.TemporaryDirectory(prefix="kw", ignore_cleanup_errors=True) as home:
        for name in profile.models.names:
            fetch(name)  # Here, so that a failure is one line and the replicas find the files.
        isolate_ray(Path(home))
        _tune()
        import ray
        from ray import serve

        from keenwatch.serving.deployments import application
        from keenwatch.serving.health import APPLICATION

        try:
            ray.init(
                "local",
                _node_ip_address=LOOPBACK,
                _temp_dir=home,
                include_dashboard=False,
                object_store_memory=_OBJECT_STORE_BYTES,
                logging_level=logging.ERROR,
                runtime_env={"worker_process_setup_hook": "keenwatch.serving.hooks.guard_listeners"},
            )
            logs = {"log_level": "WARNING", "enable_access_log": False}
            servicers = [
                "keenwatch_client.v1.keenwatch_pb2_grpc.add_KeenwatchServiceServicer_to_server",
                "keenwatch.serving.health.add_health",
            ]
            serve.start(
                http_options={"host": LOOPBACK, "port": settings.http_port},
                grpc_options={"port": settings.port, "grpc_servicer_functions": servicers},
                logging_config=logs,
            )
            app = application(settings, profile, ray.cluster_resources().get("GPU", 0))
            try:
                coordinator = serve.run(app, name=APPLICATION, logging_config=logs)
            except RuntimeError as error:
                raise InputError(f"the stages did not start: {str(error).strip().splitlines()[-1]}") from error
            yield coordinator.GetInfo.remote(pb.GetInfoRequest()).result()
        finally:
            ray.shutdown()


def _check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


def _tune() -> None:
    os.environ["RAY_SERVE_GRPC_MAX_MESSAGE_SIZE"] = str(MAX_MESSAGE_BYTES)
    os.environ["RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH"] = str(_STAGE_MESSAGE_BYTES)
    defaults = {
        "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()),
        "GOMP_SPINCOUNT": "10000",  # The Encoder and the Reasoner share cores, so an idle thread spins only briefly.
        "PYTHONWARNINGS": "ignore:This API is deprecated",  # Serve trips one of Ray's own warnings at every start.
        "RAY_worker_niceness": "0",
        "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",  # Serve's default takes a quarter of a core when idle.
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
