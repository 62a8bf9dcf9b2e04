"""The variables that Ray's processes must be started with, since they read them on import."""

import os

from keenwatch.limits import MAX_MESSAGE_BYTES

SERVE = {
    "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": "keenwatch.serving.proxy.guard",
    "RAY_SERVE_GRPC_MAX_MESSAGE_SIZE": str(MAX_MESSAGE_BYTES),
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**31 - 1),
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",  # Serve's default takes a quarter of a core when idle.
    "RAY_SERVE_HANDLE_AUTOSCALING_METRIC_PUSH_INTERVAL_S": "2",
    "RAY_SERVE_REPLICA_AUTOSCALING_METRIC_PUSH_INTERVAL_S": "2",
    "PYTHONWARNINGS": "ignore:This API is deprecated",  # Serve trips one of Ray's own warnings at every start.
}
"""For Serve's controller, which hands them on to proxies and replicas. The configs in `cluster/` repeat them."""


def tracing_variables() -> dict[str, str]:
    """To hand on to a cluster. Headers hold keys, and Ray would log them."""
    return {name: value for name, value in os.environ.items() if name.startswith("OTEL_") and "HEADERS" not in name}


def tune_node() -> None:
    """For a node that this process starts. The user's own values stand."""
    defaults = {
        "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()),
        "GOMP_SPINCOUNT": "10000",  # The Encoder and the Reasoner share cores, so an idle thread spins only briefly.
        "RAY_worker_niceness": "0",
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
