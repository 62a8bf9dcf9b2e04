"""Whether a picture shows what a phrase says, from their embeddings and those of contrasting phrases.

A cosine alone says little: some phrases fit every picture, and some pictures fit every phrase. So a phrase loses what
all phrases have in common, and a picture loses part of what its best-fitting phrases score.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

_SCALE = 100.0
_RIVALS = 8
_RIVALS_SHARE = 0.5


@dataclass(frozen=True)
class Levels:
    """In logits, for SigLIP 2 base."""

    shown: float = 7.3
    """A phrase that scores more is in the picture."""
    lead: float = 0.5
    """How far an event must be ahead of every ordinary phrase."""
    denial: float = 2.0
    """How far "a person" must be ahead of "a person with a hat", for "a person with no hat"."""
    zone: float = 1.5
    """What is added to `shown` in a zone, since a small part of a picture looks more like anything."""
    spread: float = 3.0
    """What 1 of a rule's score stands for."""


def logits(pictures: Vectors, phrases: Vectors) -> Vectors:
    # Not `@`, whose threads would go on spinning beside the models.
    return np.asarray(_SCALE * np.einsum("id,jd->ij", pictures, phrases))


class Contrast:
    def __init__(self, alarming: Vectors, ordinary: Vectors) -> None:
        every = np.concatenate([alarming, ordinary])
        self._common, self._alarming = every.mean(0), len(alarming)
        self._phrases = self.directions(every)

    def directions(self, phrases: Vectors) -> Vectors:
        own = phrases - self._common
        return np.asarray(own / np.maximum(np.linalg.norm(own, axis=1, keepdims=True), 1e-9))

    def is_event(self, direction: Vectors) -> bool:
        """Such a phrase, like "cars have crashed", is nearer to an alarming phrase than to any ordinary one."""
        (nearness,) = logits(direction[None], self._phrases)
        return bool(nearness[: self._alarming].max() > nearness[self._alarming :].max())

    def fit(self, views: Vectors, parts: Vectors | None, directions: Vectors) -> "Fit":
        """`views` are a picture and its crops, and `parts` are the rougher embeddings of the picture's parts."""
        rows = views if parts is None else np.concatenate([views, parts])
        own, contrasting = logits(rows, directions), logits(rows, self._phrases)
        clear = own - _RIVALS_SHARE * np.sort(contrasting)[:, -_RIVALS:].mean(1, keepdims=True)
        count = len(views)
        shown = clear[:count].mean(0)
        return Fit(
            shown if parts is None else (shown + clear[count:].max(0)) / 2,
            own[:count].mean(0),
            float(contrasting[:count, self._alarming :].max(1).mean()),
        )


@dataclass(frozen=True)
class Fit:
    shown: Vectors
    """For each phrase, how clearly the picture or a part of it shows that."""
    overall: Vectors
    """For each phrase, its plain logit, to compare with another's."""
    ordinary: float
    """The same for the best ordinary phrase."""


def denied(text: str, negations: Mapping[str, str]) -> tuple[str, str] | None:
    """From "a person with no hat": "a person", and "a person with a hat". An image-text model overlooks the "no"."""
    for denial, affirmation in negations.items():
        if found := re.search(rf"\s{re.escape(denial)}\s", text, re.IGNORECASE):
            subject, rest = text[: found.start()], text[found.end() :]
            return subject, " ".join(filter(None, (subject, affirmation, rest)))
    return None
