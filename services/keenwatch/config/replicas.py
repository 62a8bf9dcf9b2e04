"""How many replicas each stage has, and what they reserve."""

from typing import Annotated, Self

from pydantic import AfterValidator, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from keenwatch.config.strict import Strict


class Replicas(Strict):
    count: PositiveInt = 1
    """How many replicas there are. With `min` or `max`, how many there are at first."""
    min: NonNegativeInt | None = None
    """The fewest that autoscaling leaves; by default, `count`. Only the Localizer and the Describer may have 0."""
    max: PositiveInt | None = None
    """The most that autoscaling starts; by default, `count`."""
    target: PositiveFloat | None = None
    """The load for each replica that autoscaling aims at: calls running or waiting (2 by default), or for the
    Coordinator, cameras and pushed streams (50)."""
    up_after_s: NonNegativeFloat = 10
    """How long the load must be above the target before replicas are added. The first starts at once."""
    down_after_s: NonNegativeFloat = 300
    """How long the load must be below the target before replicas are removed."""
    cpus: NonNegativeFloat = 0
    """Cores reserved for each replica. At 0, stages share the machine's cores."""
    gpus: NonNegativeFloat | None = None
    """GPUs reserved for each replica, or a fraction of one. By default Keenwatch places the models itself."""

    @property
    def fewest(self) -> int:
        return min(self.count, self.max or self.count) if self.min is None else self.min

    @property
    def most(self) -> int:
        return self.max or max(self.count, self.fewest)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.fewest > self.most:
            raise ValueError("min is more than max")
        return self


def _never_zero(replicas: Replicas) -> Replicas:
    if replicas.fewest == 0:
        raise ValueError("only the localizer and the describer may scale to zero")
    return replicas


ScoringReplicas = Annotated[Replicas, AfterValidator(_never_zero)]


class StageReplicas(Strict):
    coordinator: ScoringReplicas = Replicas()
    """Owns the streams, and answers gRPC and the console."""
    encoder: ScoringReplicas = Replicas()
    """Runs the vision tower."""
    reasoner: ScoringReplicas = Replicas()
    """Runs the language model."""
    localizer: Replicas = Replicas()
    """Finds boxes."""
    describer: Replicas = Replicas()
    """Writes captions, tags and descriptions."""

    def of(self, stage: str) -> Replicas:
        """By a deployment's name, such as "Encoder"."""
        replicas: Replicas = getattr(self, stage.lower())
        return replicas
