"""The four stages that the pipeline calls, and how each is built from a profile."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from keenwatch.models.engine import Engine, Matcher, Part
from keenwatch.profiles.prompts import Glance
from keenwatch.profiles.schema import Models, Profile
from keenwatch.stages.describer import Describer
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.localizer import Localizer
from keenwatch.stages.reasoner import Reasoner
from keenwatch.stages.sight import Sight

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


def build_sight(name: str | None, models: Models, load: Loader, encoder: Encoder, reasoner: Reasoner) -> Sight:
    if name in (None, models.scoring):
        return Sight(encoder, reasoner, shared=True)
    engine = load(name)
    return Sight(Encoder(engine), Reasoner(engine), shared=False)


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
        Localizer(profile, build_sight(models.localizer, models, load, encoder, reasoner)),
        Describer(profile, build_sight(models.describer, models, load, encoder, reasoner)),
    )
