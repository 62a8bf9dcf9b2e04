"""The four stages that the pipeline calls, and how each is built from a profile."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

from keenwatch.config.model_server import ModelServer
from keenwatch.config.profile import Models, Profile
from keenwatch.config.tiers import Action, Phrases
from keenwatch.core.telemetry.stages import measured
from keenwatch.models.engine import Detector, Engine, Matcher, Part
from keenwatch.models.placement import ON_THE_CPU, Seats
from keenwatch.stages.describer import Describer
from keenwatch.stages.embeddings import Embeddings, cache_bytes
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.fitting import detector_key
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.model_access import ModelAccess
from keenwatch.stages.reasoner import Reasoner

if TYPE_CHECKING:
    from keenwatch.models.server_engine import ServerEngine


def _detector(profile: Profile, seats: Seats | None = None) -> Detector:
    from keenwatch.models.loading import load_detector

    detector, seat = profile.rules.detector, (seats or {}).get(detector_key(profile), ON_THE_CPU)
    return load_detector(detector.model, detector.pixels, profile.models.precision, seat)


@dataclass(frozen=True)
class Loader:
    engine: Callable[[str], Engine]
    matcher: Callable[[Phrases], Matcher]
    detector: Callable[[Profile], Detector] = _detector


@dataclass(frozen=True)
class Stages:
    """The stage objects themselves, or stand-ins that call them on a cluster."""

    encoder: Encoder
    reasoner: Reasoner
    localizer: Localizer
    describer: Describer


def loader(models: Models, parts: Collection[Part] = ("vision", "language"), seats: Seats | None = None) -> Loader:
    """Loads each model once, on the CPU unless it has a seat. torch is imported only by a process that needs one."""

    @cache
    def engine(name: str) -> Engine:
        from keenwatch.models.loading import load_engine

        return load_engine(
            name,
            models.precision,
            parts,
            engine=models.engine,
            tensor_parallel=models.tensor_parallel,
            vllm_options=models.vllm_options,
            seats=seats or {},
        )

    def matcher(tier: Phrases) -> Matcher:
        from keenwatch.models.loading import load_matcher

        seat = (seats or {}).get((models.scoring, "vision"), ON_THE_CPU)
        return load_matcher(tier.model, tier.phrases, models.precision, sees_motion=isinstance(tier, Action), seat=seat)

    return Loader(engine, matcher, partial(_detector, seats=seats))


def server_engine(server: ModelServer) -> "ServerEngine":
    from keenwatch.models.server_client import ServerClient
    from keenwatch.models.server_engine import ServerEngine

    key = server.api_key and server.api_key.get_secret_value()
    return ServerEngine(ServerClient(server.url, server.model, key or None, server.timeout_s, server.at_once))


def _scoring_engine(models: Models, load: Loader) -> Engine:
    return (
        server_engine(models.reviewer) if models.reviewer and models.engine == "server" else load.engine(models.scoring)
    )


def build_encoder(profile: Profile, load: Loader) -> Encoder:
    matchers = {name: (tier, load.matcher(tier)) for name, tier in profile.phrase_tiers.items()}
    return Encoder(_scoring_engine(profile.models, load), matchers)


def build_reasoner(profile: Profile, load: Loader, encoder: Encoder) -> Reasoner:
    models, embeddings = profile.models, Embeddings(measured("Encoder", encoder), cache_bytes(profile))
    rater = load.engine(models.rating) if models.rating and models.rating != models.scoring else None
    return Reasoner(_scoring_engine(models, load), embeddings, rater)


def build_model_access(name: str | None, profile: Profile, load: Loader, reasoner: Reasoner) -> ModelAccess:
    if server := profile.models.reviewer:
        served = server_engine(server)
        return ModelAccess(Reasoner(served, Embeddings(Encoder(served), 0)))
    if name in (None, profile.models.scoring):
        return ModelAccess(reasoner)
    engine = load.engine(name)
    return ModelAccess(Reasoner(engine, Embeddings(Encoder(engine), cache_bytes(profile))))


def language_stages(profile: Profile, seats: Seats) -> Stages:
    """For work that needs only the language models, so that the other tiers' are not loaded."""
    return local_stages(profile.model_copy(update={"tiers": ("questions",)}), seats=seats)


def local_stages(profile: Profile, load: Loader | None = None, seats: Seats | None = None) -> Stages:
    models = profile.models
    load = load or loader(models, seats=seats)
    encoder = build_encoder(profile, load)
    reasoner = build_reasoner(profile, load, encoder)
    return Stages(
        encoder,
        reasoner,
        Localizer(profile, build_model_access(models.localizer, profile, load, reasoner), load.detector),
        Describer(profile, build_model_access(models.describer, profile, load, reasoner)),
    )
