"""An incident: a stretch of alarming scores, and what its reviews have found."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from keenwatch.core.marks import Arrays
from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.incidents import Episode

UNKNOWN_KIND = "other"
Verdict = Literal["unreviewed", "described", "confirmed", "dismissed"]
"""An incident is confirmed or dismissed only by a second look. One that was reviewed without any is described."""


class Stretch(NamedTuple):
    """The part of an incident that one review is about."""

    start_s: float
    end_s: float
    moment_s: float
    """When its score was highest."""


@dataclass(frozen=True)
class Snapshot:
    time_s: float
    jpeg: bytes
    address: str = ""
    """In the evidence folder, once it is stored."""


@dataclass(frozen=True)
class Finding:
    """What one review saw in one stretch of an incident."""

    start_s: float
    end_s: float
    tags: tuple[str, ...]
    description: str = ""
    boxes: tuple[Box, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()


@dataclass(eq=False)
class Incident:
    episode: Episode
    rule: str = ""
    """Empty for the profile's own scores."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    verdict: Verdict = "unreviewed"
    findings: tuple[Finding, ...] = ()
    """In order of time."""
    kind: str = UNKNOWN_KIND
    """Its rule's name, or what it most looks like."""
    moments: tuple[tuple[float, Arrays], ...] = ()
    """With their scores, strongest first."""

    @property
    def stands(self) -> bool:
        return self.verdict != "dismissed"

    def copy(self) -> "Incident":
        return replace(self, episode=replace(self.episode))


def merged_findings(earlier: Iterable[Finding], later: Iterable[Finding]) -> tuple[Finding, ...]:
    """One for each stretch. A review that dismissed the incident is forgotten once another has described it."""
    by_time = {(finding.end_s, finding.start_s): finding for finding in (*earlier, *later)}
    findings = [by_time[times] for times in sorted(by_time)]
    return tuple(finding for finding in findings if finding.snapshots or finding.description) or tuple(findings[-1:])
