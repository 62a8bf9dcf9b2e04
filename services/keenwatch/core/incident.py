"""An incident: a stretch of alarming scores, and what its reviews have found."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.incidents import Episode

Verdict = Literal["unreviewed", "confirmed", "dismissed"]


class Still(NamedTuple):
    time_s: float
    jpeg: bytes


@dataclass(frozen=True)
class Finding:
    """What one review saw in one stretch of an incident."""

    start_s: float
    end_s: float
    tags: tuple[str, ...]
    description: str = ""
    boxes: tuple[Box, ...] = ()
    snapshots: tuple[Still, ...] = ()


@dataclass(eq=False)
class Incident:
    episode: Episode
    rule: str = ""
    """Empty for the profile's own scores."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    verdict: Verdict = "unreviewed"
    findings: tuple[Finding, ...] = ()

    @property
    def stands(self) -> bool:
        return self.verdict != "dismissed"

    def copy(self) -> "Incident":
        return replace(self, episode=replace(self.episode))
