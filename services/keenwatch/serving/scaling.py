"""How many replicas a stage has. Each follows its own load."""

from typing import Any

from ray.serve.config import AutoscalingContext

from keenwatch.config.replicas import Replicas

STREAMS = "streams"

_CALLS_EACH = 2  # One running and one waiting keeps a model busy, and more only adds delay.
_STREAMS_EACH = 50
_AVERAGED_OVER_S = 11  # Serve warns at 10 or less.


def scaling(replicas: Replicas, *, by_streams: bool) -> dict[str, Any]:
    """As options of a deployment."""
    if replicas.fewest == replicas.most:
        return {"num_replicas": replicas.most}
    config: dict[str, Any] = {
        "min_replicas": replicas.fewest,
        "max_replicas": replicas.most,
        # At least one, so that a model that cannot load stops the start, and not the first review.
        "initial_replicas": min(max(replicas.count, replicas.fewest), replicas.most),
        "target_ongoing_requests": replicas.target or (_STREAMS_EACH if by_streams else _CALLS_EACH),
        "upscale_delay_s": replicas.up_after_s,
        "downscale_delay_s": replicas.down_after_s,
        "look_back_period_s": _AVERAGED_OVER_S,
    }
    if by_streams:
        config["policy"] = {"policy_function": f"{__name__}:coordinators_needed"}
    return {"autoscaling_config": config}


def coordinators_needed(context: AutoscalingContext) -> tuple[float, dict[str, Any]]:
    """Serve's own policy counts calls, and a camera is not one."""
    reported = (context.aggregated_metrics or {}).get(STREAMS)
    if not reported or context.config is None:
        return context.target_num_replicas, {}
    return sum(reported.values()) / context.config.target_ongoing_requests, {}
