"""How many GPUs each stage's replicas ask Ray for."""

from keenwatch.config.profile import Profile
from keenwatch.config.replicas import StageReplicas
from keenwatch.core.errors import InputError

_ENCODER_SHARE = 0.12  # Of a 24 GB card, which leaves the 9B language model just enough.


def reserved_gpus(profile: Profile, stages: StageReplicas, cluster_gpus: float) -> dict[str, float]:
    """By default the stages that hold a model share one GPU, except those that need whole ones."""
    models = profile.models
    replicas = {stage: stages.of(stage) for stage in models.by_stage}
    given = {stage: own.gpus for stage, own in replicas.items() if own.gpus is not None}
    if models.device == "cuda" and not (cluster_gpus or any(given.values())):
        raise InputError("`device` is cuda, but Ray has found no GPU")
    reserved = dict.fromkeys(replicas, 0.0)
    if models.device == "cpu" or not cluster_gpus:
        return reserved | given

    readers = {stage: len(names) for stage, names in models.by_stage.items() if names and stage != "Encoder"}
    whole = {stage: count * models.tensor_parallel for stage, count in readers.items()}
    needed = sum(count * replicas[stage].most for stage, count in whole.items())
    if models.tensor_parallel > 1 or (max(whole.values(), default=0) > 1 and needed < cluster_gpus):
        if needed >= cluster_gpus and not given:
            raise InputError(
                f"tensor parallelism reserves {needed} whole GPUs, the Encoder needs part of another, "
                f"and the cluster has {cluster_gpus:g}"
            )
        reserved |= whole
    else:
        reserved |= {stage: (1 - _ENCODER_SHARE) / len(readers) / replicas[stage].most for stage in readers}
    reserved["Encoder"] = _ENCODER_SHARE / replicas["Encoder"].most
    return reserved | given
