"""Which nodes the Coordinator may run on, given where it stores things."""

import math
from typing import Any

import ray
from fsspec.utils import get_protocol

from keenwatch.config.replicas import Replicas
from keenwatch.config.settings import Settings
from keenwatch.core.errors import InputError


def coordinator_labels(settings: Settings) -> dict[str, str]:
    """Storage on one node is refused on several, and keeps the Coordinator on that node should others join."""
    reason = why_one_node(settings)
    if reason is None:
        return {}
    if (nodes := _nodes()) > 1:
        raise InputError(f"this cluster has {nodes} nodes, but {reason}")
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


def coordinator_spread(replicas: Replicas) -> dict[str, Any]:
    """Ray spreads replicas that reserve cores. It places the others by chance, so one node could hold them all."""
    if replicas.cpus or (nodes := _nodes()) == 1:
        return {}
    return {"max_replicas_per_node": math.ceil(replicas.most / nodes)}


def _nodes() -> int:
    return sum(node["Alive"] for node in ray.nodes())


def why_one_node(settings: Settings) -> str | None:
    if settings.database_url.startswith("sqlite"):
        return "SQLite is a file on one of them: set `database` to a postgresql:// URL"
    is_folder = get_protocol(settings.evidence_url) in ("file", "local", "memory")
    if is_folder and not (settings.evidence and settings.evidence_is_shared):
        return (
            "the evidence folder is on one of them: set `evidence` to an address such as s3://bucket/keenwatch, "
            "or to a folder that every node mounts, with `evidence_is_shared: true`"
        )
    return None
