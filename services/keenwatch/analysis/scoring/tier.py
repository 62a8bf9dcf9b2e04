"""A tier is one scorer of a window. A profile lists its tiers cheapest first, and each is a gate to those after it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keenwatch.analysis.scoring.embeddings import Embeddings
from keenwatch.analysis.scoring.scored import Reading
from keenwatch.analysis.spec import StreamSpec
from keenwatch.analysis.windows import Window
from keenwatch.core.methods.calibration import Baseline, RunningBaseline, Scale
from keenwatch.core.priorities import Priority
from keenwatch.stages.building import Stages


@dataclass(frozen=True)
class TierInputs:
    """What every tier of a stream is built from."""

    spec: StreamSpec
    stages: Stages
    embeddings: Embeddings
    tags: Sequence[str] = ()
    """A hint, for a second look."""


@dataclass(frozen=True)
class Look:
    """One window, on its way through the tiers."""

    window: Window
    scales: Mapping[str, Scale]
    priority: Priority
    in_incident: bool = False


class Tier(ABC):
    name: str
    model: str
    weight: float
    keys: Mapping[str, str]
    """For each of its margins, what its baseline is kept under."""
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

    def leaves_doubt(self, look: Look, reading: Reading) -> bool:
        return True

    def is_due(self, window: Window) -> bool:
        """Whether the window must be looked at, even if an earlier answer could stand for it."""
        return False

    @abstractmethod
    async def measure(self, window: Window, priority: Priority) -> dict[str, float]:
        """All of its raw margins, with no gate and no routing."""

    @abstractmethod
    async def first_baselines(
        self, first: Window, known: Mapping[str, Baseline], priority: Priority
    ) -> dict[str, RunningBaseline]:
        """For each of its margins whose key is not `known`, from the stream's `first` window."""
