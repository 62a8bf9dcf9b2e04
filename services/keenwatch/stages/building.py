"""The four stages that the pipeline calls, and how each is built from a profile."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from keenwatch.config.profile import Models, Profile
from keenwatch.config.tiers import Action, Phrases
from keenwatch.models.engine import Detector, Engine, Matcher, Part
from keenwatch.stages.describer import Describer
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.model_access import ModelAccess
from keenwatch.stages.reasoner import Reasoner


def _detector(profile: Profile) -> Detector:
    from keenwatch.models.loading import load_detector

    return load_detector(profile.rules.detector.model, profile.rules.detector.pixels, profile.models.precision)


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


def loader(models: Models, parts: Collection[Part] = ("vision", "language")) -> Loader:
    """Loads each model once. torch is imported only by a process that needs one."""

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
        )

    def matcher(tier: Phrases) -> Matcher:
        from keenwatch.models.loading import load_matcher

        return load_matcher(tier.model, tier.phrases, models.precision, sees_motion=isinstance(tier, Action))

    return Loader(engine, matcher)


def build_encoder(profile: Profile, load: Loader) -> Encoder:
    matchers = {name: (tier, load.matcher(tier)) for name, tier in profile.phrase_tiers.items()}
    return Encoder(load.engine(profile.models.scoring), matchers)


def build_reasoner(models: Models, load: Loader) -> Reasoner:
    return Reasoner(load.engine(models.scoring), load.engine(models.rating or models.scoring))


def build_model_access(
    name: str | None, models: Models, load: Loader, encoder: Encoder, reasoner: Reasoner
) -> ModelAccess:
    if name in (None, models.scoring):
        return ModelAccess(encoder, reasoner, shared=True)
    engine = load.engine(name)
    return ModelAccess(Encoder(engine), Reasoner(engine), shared=False)


def language_stages(profile: Profile) -> Stages:
    """For work that needs only the language models, so that the other tiers' are not loaded."""
    return local_stages(profile.model_copy(update={"tiers": ("questions",)}))


def local_stages(profile: Profile, load: Loader | None = None) -> Stages:
    models = profile.models
    load = load or loader(models)
    encoder, reasoner = build_encoder(profile, load), build_reasoner(models, load)
    return Stages(
        encoder,
        reasoner,
        Localizer(profile, build_model_access(models.localizer, models, load, encoder, reasoner), load.detector),
        Describer(profile, build_model_access(models.describer, models, load, encoder, reasoner)),
    )
