"""Everything that travels between stages. `arrow.py` derives each Arrow schema from these types."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.calibration import Scale
from keenwatch.core.methods.routing import Condition
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.stages.parcel import Parcel
from keenwatch.video.pictures import Picture

NEARBY_S = (2.0, 1.5, 1.0, 0.5)
"""How long before a shot its nearby frames are, where any can be chosen."""


@dataclass(frozen=True)
class EncodeRequest:
    picture: Parcel
    priority: Priority


@dataclass(frozen=True)
class MatchRequest:
    tier: str
    pictures: tuple[Picture, ...]
    priority: Priority


@dataclass(frozen=True)
class Match:
    """It has a row for each picture, or one for them all from a model that sees motion."""

    margins: NDArray[np.float32]
    """Raw, for each kind of event."""
    embedding: NDArray[np.float32]
    """Unit vectors."""
    by_part: NDArray[np.float32] | None = None
    """The highest of the kinds' margins in each of the first picture's `PARTS`."""
    parts: NDArray[np.float32] | None = None
    """Their embeddings."""


@dataclass(frozen=True)
class PhraseRequest:
    tier: str
    phrases: tuple[str, ...]
    priority: Priority
    is_query: bool = False
    """A search's words are embedded as they are, and are not kept."""


@dataclass(frozen=True)
class Ask:
    """One proposition. Its raw margin is the mean over its questions of the first answer's logit less the second's."""

    name: str
    questions: tuple[Question, ...]
    when: tuple[Condition, ...]
    scale: Scale
    """Turns the raw margin into the calibrated one, which `when` compares."""


@dataclass(frozen=True)
class ScoreRequest:
    pictures: tuple[Parcel, ...]
    asks: tuple[Ask, ...]
    priority: Priority


@dataclass(frozen=True)
class TileRequest:
    picture: Parcel
    questions: tuple[Question, ...]
    tiles_a_side: int


@dataclass(frozen=True)
class GenerateRequest:
    pictures: tuple[Parcel, ...]
    text: str
    max_tokens: int
    lead: str = ""
    json_schema: str | None = None


@dataclass(frozen=True)
class RateRequest:
    text: str
    priority: Priority


@dataclass(frozen=True)
class Shot:
    """A frame shown to the Localizer or the Describer."""

    time_s: float
    picture: Picture
    nearby: tuple[Picture, ...] = ()
    """Frames from around the same time, for measuring motion."""
    boxed: bool = False
    boxes: tuple[Box, ...] = ()
    """Where the detector has found the objects that an incident is about."""


@dataclass(frozen=True)
class ShowRequest:
    shots: tuple[Shot, ...]
    tags: tuple[str, ...] = ()
    site_prior: str = ""
    context: str = ""
    alarmed: bool = False
    """The scores say that something abnormal is there, so a vocabulary's best tag applies however weak it is."""
    rule: str = ""
    """The words of the rule that a second look is about."""


@dataclass(frozen=True)
class LocateRequest:
    shot: Shot
    tags: tuple[str, ...]


@dataclass(frozen=True)
class DetectRequest:
    time_s: float
    picture: Picture
    wanted: tuple[tuple[str, ...], ...]
    """Groups of the detector's classes. The answer has the boxes of each."""
    priority: Priority
