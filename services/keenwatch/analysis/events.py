"""What a session has to tell. `messages.py` turns each into its protobuf message."""

from dataclasses import dataclass
from typing import Literal

from keenwatch.analysis.scoring.scored import Scored
from keenwatch.core.incident import Incident
from keenwatch.core.methods.scene import State


@dataclass(frozen=True)
class Unscored:
    start_s: float
    end_s: float
    reason: Literal["dropped", "gap"]


@dataclass(frozen=True)
class IncidentChange:
    change: Literal["opened", "reviewed", "closed"]
    incident: Incident


@dataclass(frozen=True)
class HealthChange:
    time_s: float
    state: State


Event = Scored | Unscored | IncidentChange | HealthChange
