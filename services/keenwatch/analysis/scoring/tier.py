"""A tier is one scorer of a window. A profile lists its tiers cheapest first, and each is a gate to those after it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from keenwatch.analysis.scoring.framing import Focus
from keenwatch.analysis.scoring.scored import Reading
from keenwatch.analysis.spec import StreamSpec
from keenwatch.analysis.windows import Window
from keenwatch.core.marks import Arrays
from keenwatch.core.methods.calibration import Adaptation, Baseline, RunningBaseline, Scale
from keenwatch.core.priorities import Priority
from keenwatch.stages.building import Stages


@dataclass(frozen=True)
class TierInputs:
    """What every tier of a stream is built from."""

    spec: StreamSpec
    stages: Stages
    tags: Sequence[str] = ()
    """A hint, for a second look."""
    memory: Arrays = field(default_factory=dict)


class Doubt(Enum):
    """What a tier leaves to those after it."""

    NONE = auto()
    SOME = auto()
    SURPRISE = auto()


@dataclass(frozen=True)
class Look:
    """One window, on its way through the tiers."""

    window: Window
    scales: Mapping[str, Scale]
    priority: Priority
    in_incident: bool = False
    focus: Focus | None = None
    """Where an earlier tier saw most."""
    so_far: float | None = None
    """The earlier tiers' opinions, weighed together."""
    is_surprise: bool = False
    """It may show something that the earlier tiers have no phrase for, so their opinion says little."""

    def after(self, reading: Reading) -> "Look":
        return replace(self, focus=reading.sight.focus) if reading.sight else self


class Tier(ABC):
    name: str
    model: str
    weight: float
    keys: Mapping[str, str]
    """For each of its margins, what its baseline is kept under."""
    adaptation: Adaptation
    """How its known baselines follow the camera."""
    caution = 0.0
    """How far its alarm level is above the profile's, in spreads."""
    decisive = math.inf
    """Above this opinion it raises an alarm, whatever the other tiers say."""
    takes_hints = False
    """Whether tags can change its answer, so that a second look must ask it again."""
    is_moved_by_light = False
    """Whether its margins get an allowance when the light is switched."""

    @abstractmethod
    async def read(self, look: Look) -> Reading:
        """For a window that the tiers before it have left in doubt."""

    async def read_when_calm(self, look: Look) -> Reading:
        """For a window that they have found plainly ordinary."""
        return Reading()

    @abstractmethod
    def opinion(self, margins: Mapping[str, float]) -> float | None:
        """Its one calibrated margin for the window, or None where it has not been asked."""

    def doubt(self, look: Look, reading: Reading) -> Doubt:
        return Doubt.SOME

    def is_due(self, window: Window) -> bool:
        """Whether the window must be looked at, even if an earlier answer could stand for it."""
        return False

    @property
    def memory(self) -> Arrays:
        """What it has learned of the camera's scenes, to be stored."""
        return {}

    def learn(self, reading: Reading, seconds: float) -> None:  # noqa: B027
        """Hears of each window that shows anything, and of how long it was."""

    @abstractmethod
    async def measure(self, look: Look) -> Reading:
        """All of its raw margins, with no gate, no routing and no memory."""

    @abstractmethod
    async def first_baselines(self, first: Look, known: Mapping[str, Baseline]) -> dict[str, RunningBaseline]:
        """For each of its margins whose key is not `known`, from the stream's `first` window."""
