"""The settings of each kind of tier. A tier is one scorer of a window; a profile lists them, cheapest first."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from keenwatch.config.camera import Strict
from keenwatch.config.prompts import with_fields


class Weighted(Strict):
    weight: PositiveFloat = 1
    """Its share of a window's score, among the tiers that were asked."""


class Gated(Weighted):
    gate: float
    """The tiers after it are asked above this margin, during an incident, and in the next two cases."""
    rise: float = 0.75
    """The margin has risen by this much since the last window."""
    ask_every_s: PositiveFloat = 60
    """They have not been asked for this long. It bounds how long a hazard that no phrase fits can go unseen."""


class Phrases(Gated):
    """An image-text model that compares pictures with phrases."""

    model: str
    frames: PositiveInt = 2
    """Evenly spaced since the last decision, and ending with the newest."""
    wordings: tuple[Annotated[str, with_fields("phrase")], ...] = Field(min_length=1)
    alarming: tuple[str, ...] = Field(min_length=1)
    ordinary: tuple[str, ...] = Field(min_length=1)

    @property
    def phrases(self) -> list[str]:
        return [wording.format(phrase=p) for wording in self.wordings for p in (*self.alarming, *self.ordinary)]


class Questions(Weighted):
    """The model in `models.scoring`, which is asked the `propositions` about the frames that `window` names."""
