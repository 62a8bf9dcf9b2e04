"""A person's judgement of an incident, with what the scorer needs in order to know the like again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
"""Numbers or text under names that the scorer chooses. They are stored as they are, and never changed in place."""


@dataclass(frozen=True, eq=False)
class Mark:
    incident_id: str
    is_real: bool
    """Otherwise it was a false alarm."""
    moments: tuple[Arrays, ...]
    """Of the incident's most alarming windows."""
    rule: str = ""
    """The rule that raised the incident, if one did."""
