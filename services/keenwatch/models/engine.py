"""What the stages may ask of a model. Importing this needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question

Part = Literal["vision", "language"]


@dataclass(frozen=True, eq=False)
class Embedding:
    """One encoded picture: a token for each cell of a grid, row by row."""

    tokens: NDArray[Any]
    """float32, or uint16 holding bfloat16's bits."""
    rows: int
    columns: int


@dataclass(frozen=True)
class Prompt:
    images: tuple[Embedding, ...]
    text: str
    max_tokens: int
    lead: str = ""
    json_schema: str | None = None


@dataclass(frozen=True)
class ModelInfo:
    name: str
    family: str
    device: str
    precision: str
    box_units: str | None
    """How the model writes boxes: "pixels" of the resized image, "thousandths", or None when it cannot ground."""
    cell_pixels: int
    """The side of an embedding's grid cell in the resized image."""
    writes_well: bool = True
    """Whether it can list tags and describe an event. A small model loops and invents."""


class Prefix(Protocol):
    """Images that are prefilled once. Each question continues from them and sees no other question."""

    async def ask(self, questions: Sequence[Question]) -> list[NDArray[np.float32]]: ...


class Engine(Protocol):
    info: ModelInfo

    async def encode(self, picture: NDArray[np.uint8], priority: Priority) -> Embedding: ...

    def prefix(self, images: Sequence[Embedding], priority: Priority) -> Prefix: ...

    async def generate(self, prompts: Sequence[Prompt], priority: Priority) -> list[str]: ...


@runtime_checkable
class CheckedEngine(Protocol):
    """One whose `info` is known only once its model has been tried."""

    async def checked(self) -> ModelInfo: ...


class Matched(NamedTuple):
    logits: NDArray[np.float32]
    """For each picture and phrase."""
    embedding: NDArray[np.float32]
    """A unit vector for each picture."""
    by_part: NDArray[np.float32] | None = None
    """Rougher logits for each of the `PARTS` of the first picture, from a model that can give them."""
    parts: NDArray[np.float32] | None = None
    """The unit vectors that those come from."""


class Matcher(Protocol):
    """An image-text model, loaded with its phrases."""

    async def match(self, pictures: Sequence[NDArray[np.uint8]], priority: Priority) -> Matched: ...


class OpenMatcher(Matcher, Protocol):
    """One that also takes new phrases."""

    async def embed(self, phrases: Sequence[str], priority: Priority) -> NDArray[np.float32]: ...

    async def embed_queries(self, queries: Sequence[str], priority: Priority) -> NDArray[np.float32]: ...


class Detected(NamedTuple):
    corners: NDArray[np.float32]
    """x1, y1, x2 and y2 of each candidate, as fractions of the picture."""
    chances: NDArray[np.float32]
    """For each candidate and class."""
    is_exclusive: bool
    """Whether a candidate is of one class at most, so that its chances add up."""


class Detector(Protocol):
    classes: list[str]

    async def detect(self, picture: NDArray[np.uint8], priority: Priority) -> Detected: ...
