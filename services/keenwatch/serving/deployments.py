"""The five deployments, each with its own replica settings."""

from typing import Any

import ray
from ray import serve

from keenwatch.config.settings import Settings
from keenwatch.serving.coordinator import Coordinator
from keenwatch.serving.hosts import DescriberHost, EncoderHost, LocalizerHost, ReasonerHost
from keenwatch.serving.placement import coordinator_labels, coordinator_spread
from keenwatch.serving.plan import Plan
from keenwatch.serving.reservations import reserved_gpus
from keenwatch.serving.scaling import scaling

# Calls queue inside a replica, where scoring goes first. In Serve's own queue it would wait behind reviews.
_ONGOING_CALLS = 1024


def application(settings: Settings, plan: Plan) -> serve.Application:
    cluster_gpus = ray.cluster_resources().get("GPU", 0)
    gpus = reserved_gpus(plan.profile, settings.replicas, cluster_gpus) if plan.seats is None else {}

    def bind(name: str, host: type, *arguments: object) -> Any:
        replicas = settings.replicas.of(name)
        is_coordinator = name == "Coordinator"
        deployment: Any = serve.deployment(host).options(
            name=name,
            **scaling(replicas, by_streams=is_coordinator),
            max_ongoing_requests=_ONGOING_CALLS + settings.max_streams + settings.max_watchers,
            ray_actor_options={
                "num_cpus": replicas.cpus,
                "num_gpus": gpus.get(name, 0),
                "label_selector": coordinator_labels(settings) if is_coordinator else {},
            },
            **(coordinator_spread(replicas) if is_coordinator else {}),
            max_constructor_retry_count=1,
            health_check_period_s=2,  # Serve learns of a death only at its next check.
            # Three checks in a row must fail, and a stage that is paused holds up every camera until then.
            health_check_timeout_s=15 if is_coordinator else settings.live.stuck_s / 3,
            # A stage finishes its calls before it is scaled away. A Coordinator's calls never end.
            graceful_shutdown_timeout_s=5 if is_coordinator else 20,
            graceful_shutdown_wait_loop_s=0.1,
        )
        return deployment.bind(plan.reserving(name, gpus.get(name, 0)), *arguments)

    encoder = bind("Encoder", EncoderHost)
    reasoner = bind("Reasoner", ReasonerHost, encoder)
    localizer = bind("Localizer", LocalizerHost, reasoner)
    describer = bind("Describer", DescriberHost, reasoner)
    app: serve.Application = bind(
        "Coordinator", serve.ingress()(Coordinator), settings, encoder, reasoner, localizer, describer
    )
    return app
