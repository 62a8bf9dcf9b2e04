"""The four stages that the pipeline calls, and how each is built from a profile."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from keenwatch.config.profile import Models, Profile
from keenwatch.config.prompts import Glance
from keenwatch.models.engine import Engine, Matcher, Part
from keenwatch.stages.describer import Describer
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.model_access import ModelAccess
from keenwatch.stages.reasoner import Reasoner

Loader = Callable[[str], Engine]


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
    def load(name: str) -> Engine:
        from keenwatch.models.loading import load_engine

        return load_engine(
            name,
            models.precision,
            parts,
            engine=models.engine,
            tensor_parallel=models.tensor_parallel,
            vllm_options=models.vllm_options,
        )

    return load


def load_glance(glance: Glance, models: Models) -> Matcher:
    from keenwatch.models.loading import load_matcher

    return load_matcher(glance.model, glance.phrases, models.precision)


def build_encoder(profile: Profile, load: Loader, matcher: Matcher | None = None) -> Encoder:
    glance = profile.glance
    glancing = (glance, matcher or load_glance(glance, profile.models)) if glance else None
    return Encoder(load(profile.models.scoring), glancing)


def build_reasoner(models: Models, load: Loader) -> Reasoner:
    return Reasoner(load(models.scoring), load(models.rating or models.scoring))


def build_model_access(
    name: str | None, models: Models, load: Loader, encoder: Encoder, reasoner: Reasoner
) -> ModelAccess:
    if name in (None, models.scoring):
        return ModelAccess(encoder, reasoner, shared=True)
    engine = load(name)
    return ModelAccess(Encoder(engine), Reasoner(engine), shared=False)


def stages_without_glance(profile: Profile) -> Stages:
    """For work that never glances, so that the glance's model is not loaded."""
    return local_stages(profile.model_copy(update={"glance": None}))


def local_stages(profile: Profile, load: Loader | None = None, matcher: Matcher | None = None) -> Stages:
    models = profile.models
    load = load or loader(models)
    encoder, reasoner = build_encoder(profile, load, matcher), build_reasoner(models, load)
    return Stages(
        encoder,
        reasoner,
        Localizer(profile, build_model_access(models.localizer, models, load, encoder, reasoner)),
        Describer(profile, build_model_access(models.describer, models, load, encoder, reasoner)),
    )
