"""The five deployments, each with its own replica settings."""

from typing import Any

from ray import serve
from ray.serve.handle import DeploymentHandle

from keenwatch.pipeline.stages import build_reasoner, build_sight, loader
from keenwatch.profiles.schema import Profile
from keenwatch.serving.coordinator import Coordinator
from keenwatch.serving.remote import StageHost, remote
from keenwatch.settings import Replicas, Settings
from keenwatch.stages.describer import Describer
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.reasoner import Reasoner
from keenwatch.stages.sight import Sight

Handle = DeploymentHandle[Any]

# Calls queue inside a replica, where scoring goes first. In Serve's own queue it would wait behind reviews.
_ONGOING_CALLS = 1024


class EncoderHost(StageHost):
    def __init__(self, profile: Profile) -> None:
        super().__init__(Encoder(loader(profile.models, ["vision"])(profile.models.scoring)))


class ReasonerHost(StageHost):
    def __init__(self, profile: Profile) -> None:
        super().__init__(build_reasoner(profile.models, loader(profile.models, ["language"])))


class LocalizerHost(StageHost):
    def __init__(self, profile: Profile, encoder: Handle, reasoner: Handle) -> None:
        super().__init__(Localizer(profile, _sight(profile.models.localizer, profile, encoder, reasoner)))


class DescriberHost(StageHost):
    def __init__(self, profile: Profile, encoder: Handle, reasoner: Handle) -> None:
        super().__init__(Describer(profile, _sight(profile.models.describer, profile, encoder, reasoner)))


def _sight(name: str | None, profile: Profile, encoder: Handle, reasoner: Handle) -> Sight:
    models = profile.models
    return build_sight(name, models, loader(models), remote(Encoder, encoder), remote(Reasoner, reasoner))


def application(settings: Settings, profile: Profile, gpus: float) -> serve.Application:
    """By default the replicas that hold a model share one of the `gpus`."""
    models = profile.models
    own = {"Localizer": models.localizer, "Describer": models.describer}
    holders = ["Encoder", "Reasoner", *(name for name, model in own.items() if model not in (None, models.scoring))]

    def bind(name: str, host: type, *arguments: object) -> Any:
        replicas: Replicas = getattr(settings.replicas, name.lower())
        share = min(gpus, 1) / len(holders) / replicas.count if name in holders else 0
        resources = {"num_cpus": replicas.cpus, "num_gpus": share if replicas.gpus is None else replicas.gpus}
        deployment: Any = serve.deployment(host).options(
            name=name,
            num_replicas=replicas.count,
            max_ongoing_requests=_ONGOING_CALLS + settings.max_streams + settings.max_watchers,
            ray_actor_options=resources,
            max_constructor_retry_count=1,
            graceful_shutdown_timeout_s=1,
            graceful_shutdown_wait_loop_s=0.1,
        )
        return deployment.bind(*arguments)

    encoder, reasoner = bind("Encoder", EncoderHost, profile), bind("Reasoner", ReasonerHost, profile)
    localizer = bind("Localizer", LocalizerHost, profile, encoder, reasoner)
    describer = bind("Describer", DescriberHost, profile, encoder, reasoner)
    app: serve.Application = bind(
        "Coordinator", serve.ingress()(Coordinator), settings, profile, encoder, reasoner, localizer, describer
    )
    return app
