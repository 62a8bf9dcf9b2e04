"""Which margins play which part in SEE."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from keenwatch.core.methods.glance import GLANCE
from keenwatch.core.methods.see import See, SeeConstants


@dataclass(frozen=True)
class Roles:
    primary: tuple[tuple[str, ...], ...] = (("q2",),)
    """SEE's q2 is the mean, over these groups, of each group's highest margin. A glance counts for as much as
    they do together, and stands alone where they were not asked."""
    change: str | None = None
    """SEE's q3."""
    specialists: tuple[str, ...] = ()
    lasting: tuple[str, ...] = ()
    """Hazards that need no motion. While one is affirmed, a lack of change suppresses nothing."""

    @property
    def names(self) -> list[str]:
        groups = (*self.primary, self.specialists, self.lasting, [self.change] if self.change else [])
        return [name for group in groups for name in group]


class Scoring:
    def __init__(self, roles: Roles, constants: SeeConstants) -> None:
        self._roles = roles
        self.see = See(constants)

    def step(self, margins: Mapping[str, float]) -> float:
        roles = self._roles
        answered = [[margins[name] for name in group if name in margins] for group in roles.primary]
        opinions = [fmean(map(max, answered))] if all(answered) else []
        q2 = fmean([*opinions, margins[GLANCE]] if GLANCE in margins else opinions)
        q3 = margins.get(roles.change) if roles.change else None
        if q3 is not None and any(margins.get(name, 0) > 0 for name in roles.lasting):
            q3 = max(q3, 0)
        return self.see.step(q2, q3, [margins[name] for name in roles.specialists if name in margins]).score
