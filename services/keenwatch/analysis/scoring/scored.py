"""A window's record: what each tier read in it, and the scores that came of that."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from keenwatch.analysis.scoring.framing import Focus
from keenwatch.analysis.windows import Window
from keenwatch.core.marks import Arrays
from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.calibration import Scale
from keenwatch.core.methods.memory import Vector
from keenwatch.core.methods.phrases import Margins
from keenwatch.stages.messages import Match


@dataclass(frozen=True)
class Sight:
    """One pane of a window, as the glance saw it."""

    focus: Focus
    embedding: Vector
    margins: Margins
    """Raw, for each kind."""
    match: Match


@dataclass(frozen=True)
class Reading:
    """One tier's answer. It is empty where a gate kept the tier out."""

    raw: Mapping[str, float] = field(default_factory=dict)
    """Margins by name, before calibration."""
    sights: tuple[Sight, ...] = ()
    sight: Sight | None = None
    """The most alarming of them."""
    kinds: Mapping[str, float] = field(default_factory=dict)
    """A raw margin for each kind of event."""
    usual: float = 0
    """How much the camera's memory has taken off its margin, in spreads."""
    is_repeated: bool = False
    """It is an earlier window's, which still stands."""


@dataclass(frozen=True)
class Scored:
    window: Window
    readings: Mapping[str, Reading]
    """By tier."""
    scales: Mapping[str, Scale]
    margins: Mapping[str, float]
    scores: Mapping[str, float]
    """By channel: "" for the profile's own, and each rule under its name."""
    reused: bool = False
    kind: str = ""
    """What the window most looks like, if it is alarming."""
    moment: Arrays = field(default_factory=dict)
    """What a mark on this window's incident remembers of it."""
    is_marked: bool = False
    """Whether a mark has changed its score."""
    boxes: Mapping[str, tuple[Box, ...]] = field(default_factory=dict)
    """By rule, of the objects that count for it."""
    arrivals: frozenset[str] = frozenset()
    """The rules for which another object has come to a settled scene."""

    @property
    def score(self) -> float:
        return max(self.scores.values())

    @property
    def glanced(self) -> Reading:
        """The glance's reading, which is empty in a profile that has none."""
        return next((reading for reading in self.readings.values() if reading.sight), Reading())
