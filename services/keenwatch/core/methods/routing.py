"""PAR's routing: which propositions to ask next, given the margins so far."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Condition:
    name: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*(-?\d+\.?\d*)\s*", text)):
            raise ValueError(f"{text!r} is not a condition such as 'q2 > 0'")
        return cls(match[1], match[2], float(match[3]))

    def holds(self, margins: Mapping[str, float]) -> bool:
        """False for a proposition that has not been asked."""
        return self.name in margins and _COMPARISONS[self.comparison](margins[self.name], self.bound)


def due(routes: Mapping[str, Sequence[Condition]], margins: Mapping[str, float]) -> list[str]:
    """The propositions that can be asked together now. Routing is finished when there are none."""
    return [name for name, when in routes.items() if name not in margins and all(c.holds(margins) for c in when)]
