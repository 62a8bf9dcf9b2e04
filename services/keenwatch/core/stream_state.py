"""All of a stream that must outlive its owner. A session starts from one, and gives one after each decision."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from keenwatch.core.incident import Incident
from keenwatch.core.marks import Arrays, Mark
from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.calibration import Learned
from keenwatch.core.methods.dwell import Dwell
from keenwatch.core.methods.incidents import Episode, TrackerState
from keenwatch.core.methods.scene import State
from keenwatch.core.methods.see import SeeState


@dataclass(frozen=True)
class Place:
    """A tick of a stream's grid, from which another sampler can go on."""

    origin_s: float
    tick: int
    sequence: int
    """Of the frame that the tick shows."""
    is_end: bool
    """No more frames are needed."""


@dataclass(frozen=True)
class ChannelState:
    """Of one series of scores: the profile's own, or a rule's."""

    tracker: TrackerState
    incident_id: str = ""
    episode: Episode | None = None
    """The open incident's times and peak, which go on changing after it is announced."""
    reviewed: tuple[float, float] | None = None
    """The mean probability and the peak score of the strongest stretch that a review was asked for."""
    reviewed_kinds: tuple[str, ...] = ()


@dataclass(frozen=True)
class RuleState:
    dwell: Dwell = field(default_factory=Dwell)
    stays: tuple[tuple[Box, Dwell], ...] = ()
    """Where each object that counts is, and how long it has counted."""


@dataclass(frozen=True)
class StreamState:
    """It is stored under these names. The default is a new stream's."""

    basis: str = ""
    """The settings that it was reached under. Under others it means nothing."""
    decided_s: float = -math.inf
    """Where the decisions end."""
    place: Place | None = None
    """The first sample that a later window may show."""
    health: State = "ok"
    see: SeeState = field(default_factory=SeeState)
    learned: Mapping[str, Learned] = field(default_factory=dict)
    """Baselines, by question."""
    memory: Arrays = field(default_factory=dict)
    """How the scene ordinarily looks."""
    marks: tuple[Mark, ...] = ()
    incidents: tuple[Incident, ...] = ()
    """The open ones."""
    channels: Mapping[str, ChannelState] = field(default_factory=dict)
    """By rule, for those that are not at rest."""
    rules: Mapping[str, RuleState] = field(default_factory=dict)

    def after_a_break(self) -> "StreamState":
        """Only what has been learned still holds."""
        return StreamState(learned=self.learned, memory=self.memory, marks=self.marks)
