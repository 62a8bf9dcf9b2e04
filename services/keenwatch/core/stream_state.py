"""What another Coordinator needs in order to go on with a stream."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from keenwatch.analysis.windows import Window
from keenwatch.core.methods.calibration import Learned
from keenwatch.core.methods.see import SeeState
from keenwatch.video.sampler import TOLERANCE_S, Place
from keenwatch_client.v1 import keenwatch_pb2 as pb


@dataclass(frozen=True)
class Course:
    """How an open incident has gone on since it was last announced."""

    end_s: float
    peak: float
    reviewed_surrogate: float


@dataclass(frozen=True)
class Checkpoint:
    """The state after a decision. It is stored under these names."""

    basis: str
    """The settings that it was reached under. Under others it means nothing."""
    see: SeeState
    learned: Mapping[str, Learned]
    courses: Mapping[str, Course]
    """By incident."""
    place: Place | None
    """Of pushed frames: the first sample that a later window may show."""


@dataclass(frozen=True)
class Inheritance:
    """What a stream's last owner left. The default is a new stream's."""

    checkpoint: Checkpoint | None = None
    incidents: Sequence[pb.Incident] = ()
    """The open ones, as last announced."""
    decided_s: float = -math.inf
    """Where the stored decisions end."""
    health: "pb.Health.State.ValueType" = pb.Health.STATE_OK

    def undecided(self, window: Window) -> Window | None:
        """The part of a window that has no decision yet."""
        if window.end_s <= self.decided_s + TOLERANCE_S:
            return None
        return replace(window, start_s=self.decided_s) if window.start_s < self.decided_s + TOLERANCE_S else window
