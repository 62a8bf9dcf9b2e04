"""The settings of each kind of tier. A tier is one scorer of a window; a profile lists them, cheapest first."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from keenwatch.config.prompts import with_fields
from keenwatch.config.strict import Name, Strict
from keenwatch.core.methods.memory import MemoryLimits

OTHER = "other"
"""The kind of an alarm that no named kind fits."""

_List = Annotated[tuple[str, ...], Field(min_length=1)]
_Bank = _List | Annotated[dict[Name, _List], Field(min_length=1)]


class Weighted(Strict):
    weight: PositiveFloat = 1
    """Its share of a window's score, among the tiers that were asked."""


class Phrases(Weighted):
    """A model that compares pictures with phrases."""

    model: str
    caution: float = 0
    """How far its alarm level is above `calibration.threshold`, in spreads."""
    wordings: tuple[Annotated[str, with_fields("phrase")], ...] = Field(("{phrase}",), min_length=1)
    alarming: _Bank
    """By kind of event, or one list."""
    ordinary: _Bank
    """In groups, which are only for the reader, or one list."""

    @property
    def kinds(self) -> dict[str, tuple[str, ...]]:
        return self.alarming if isinstance(self.alarming, dict) else {OTHER: self.alarming}

    @property
    def ordinary_phrases(self) -> list[str]:
        groups = self.ordinary.values() if isinstance(self.ordinary, dict) else [self.ordinary]
        return [phrase for group in groups for phrase in group]

    @property
    def phrases(self) -> list[str]:
        """In each wording, the alarming phrases kind by kind, and then the ordinary ones."""
        plain = [phrase for group in (*self.kinds.values(), self.ordinary_phrases) for phrase in group]
        return [wording.format(phrase=phrase) for wording in self.wordings for phrase in plain]


class Glance(Phrases):
    """An image-text model that sees every window: the whole picture, and a crop around its motion."""

    frames: PositiveInt = 1
    """How many it sees whole, evenly spaced since the last decision."""
    gate: float
    """The tiers after it are asked above this margin, during an incident, and in the next two cases."""
    rise: float = 0.75
    """The margin has risen by this much since the last window."""
    ask_every_s: PositiveFloat = 60
    """They have not been asked for this long. It bounds how long a hazard that no phrase fits can go unseen."""
    search_every_s: PositiveFloat = 4
    """How often a large picture gets a second crop, of the moving part that looks worst."""
    lasting: tuple[str, ...] = ()
    """Kinds that are never learnt as normal. Nor is a plain list of phrases, which may hold one."""
    brisk: tuple[str, ...] = ()
    """Kinds that count for less when little moves."""
    head_start: dict[str, float] = Field({})
    """Added to the raw margins of kinds that ordinary footage seldom resembles, so that less evidence is enough."""
    memory: MemoryLimits = MemoryLimits()


class Action(Phrases):
    """A video-text model that sees all of a window's frames together, in the glance's crop."""


class Pacing(Strict):
    above_gate: float = 0.15
    """Outside an incident, they are skipped unless the tiers before them end this far above the glance's gate."""
    longest_s: NonNegativeFloat = 16
    """The longest that their last answer stands for a scene whose other scores are steady."""


class Questions(Weighted):
    """The model in `models.scoring`, which is asked the `propositions` about the frames that `window` names."""

    decisive: NonNegativeFloat = 2.5
    """Above this margin they raise an alarm, whatever the other tiers say."""
    pacing: Pacing | None = None
    """Without it, they are asked about every window that passes the glance's gate."""
