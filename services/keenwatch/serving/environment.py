"""The variables that Ray's processes must be started with, since they read them on import."""

import gc
import os
from pathlib import Path

from keenwatch.core.limits import MAX_MESSAGE_BYTES
from keenwatch.models import turns

SERVE = {
    "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": "keenwatch.serving.proxy.guard",
    "RAY_SERVE_GRPC_MAX_MESSAGE_SIZE": str(MAX_MESSAGE_BYTES),
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**31 - 1),
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",  # Serve's default takes a quarter of a core when idle.
    "RAY_SERVE_PROXY_HEALTH_CHECK_PERIOD_S": "2",  # A dead proxy is replaced only after three checks.
    "RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS": "1",  # The calls of a replica that is stuck never finish.
    # One event loop for each process, in place of three that hand every call from thread to thread.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "10000",
    "RAY_SERVE_QUEUE_LENGTH_RESPONSE_DEADLINE_S": "1",  # A busy replica misses the default, and calls are held back.
    "RAY_SERVE_HANDLE_AUTOSCALING_METRIC_PUSH_INTERVAL_S": "2",
    "RAY_SERVE_REPLICA_AUTOSCALING_METRIC_PUSH_INTERVAL_S": "2",
    "PYTHONWARNINGS": "ignore:This API is deprecated",  # Serve trips one of Ray's own warnings at every start.
}
"""For Serve's controller, which hands them on to proxies and replicas. The configs in `cluster/` repeat them."""


EMBEDDED = {
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_timeline": "0",
    "RAY_event_stats": "0",
    "REPORTER_UPDATE_INTERVAL_MS": "600000",
}
"""Nobody reads an embedded Ray's own statistics, and gathering them takes a core away from the model."""

SEATED = {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}
"""Replicas that reserve no GPU still see them all, and take those that the plan gives them."""


def tracing_variables() -> dict[str, str]:
    """To hand on to a cluster. Headers hold keys, and Ray would log them."""
    return {name: value for name, value in os.environ.items() if name.startswith("OTEL_") and "HEADERS" not in name}


def tune_node(home: Path) -> None:
    """For a node that this process starts. The user's own values stand."""
    if "OMP_NUM_THREADS" not in os.environ:  # With it, the user has shared the cores out.
        os.environ[turns.VARIABLE] = str(home)
    defaults = {
        "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()),
        "GOMP_SPINCOUNT": "100000",  # A third of the default, since the Encoder and the Reasoner share cores.
        "RAY_worker_niceness": "0",
        # Pictures and activations are large and short-lived. glibc would give each back, and fault it in again.
        "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
        "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
        "MALLOC_ARENA_MAX": "2",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


def settle_garbage_collection() -> None:
    """Once a replica has loaded. A full collection would otherwise walk all its modules while every stream waits."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)
