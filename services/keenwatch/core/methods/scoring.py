"""Which margins play which part in SEE."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from keenwatch.core.methods.see import See, SeeConstants


@dataclass(frozen=True)
class Roles:
    primary: tuple[tuple[str, ...], ...] = (("q2",),)
    """The questions' opinion is the mean, over these groups, of each group's highest margin."""
    change: str | None = None
    """SEE's q3."""
    specialists: tuple[str, ...] = ()
    lasting: tuple[str, ...] = ()
    """Hazards that need no motion. While one is affirmed, a lack of change suppresses nothing."""

    @property
    def names(self) -> list[str]:
        groups = (*self.primary, self.specialists, self.lasting, [self.change] if self.change else [])
        return [name for group in groups for name in group]

    def opinion(self, margins: Mapping[str, float]) -> float | None:
        """None where the primary questions were not asked."""
        answered = [[margins[name] for name in group if name in margins] for group in self.primary]
        return fmean(map(max, answered)) if all(answered) else None


class Scoring:
    def __init__(self, roles: Roles, constants: SeeConstants) -> None:
        self._roles = roles
        self.see = See(constants)

    def step(self, q2: float, margins: Mapping[str, float]) -> float:
        """`q2` is the tiers' opinions, weighed together."""
        roles = self._roles
        q3 = margins.get(roles.change) if roles.change else None
        if q3 is not None and any(margins.get(name, 0) > 0 for name in roles.lasting):
            q3 = max(q3, 0)
        return self.see.step(q2, q3, [margins[name] for name in roles.specialists if name in margins]).score
