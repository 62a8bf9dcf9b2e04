"""What a session has to tell. `messages.py` turns each into its protobuf message."""

from dataclasses import dataclass
from typing import Literal

from keenwatch.analysis.scoring.scored import Scored
from keenwatch.core.incident import Incident, Stretch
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


@dataclass(frozen=True)
class ReviewChange:
    """For the host alone. A review is asked for, and then either done or left for the host to do later."""

    state: Literal["asked", "done", "left"]
    incident_id: str
    opening_s: float
    """When the incident starts."""
    stretch: Stretch

    @classmethod
    def of(cls, state: Literal["asked", "done", "left"], incident: Incident, stretch: Stretch) -> "ReviewChange":
        return cls(state, incident.id, incident.episode.start_s, stretch)


PublicEvent = Scored | Unscored | IncidentChange | HealthChange
Event = PublicEvent | ReviewChange
