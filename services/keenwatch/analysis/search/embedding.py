"""Words and stored pictures as the glance's embeddings, which can be compared with those of moments."""

from collections.abc import Sequence

import numpy as np

from keenwatch.config.calibrations import short_name
from keenwatch.config.profile import Profile
from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.limits import MAX_TEXT
from keenwatch.core.methods.boxes import WHOLE, Region
from keenwatch.core.methods.contrast import Vectors
from keenwatch.core.methods.memory import Vector
from keenwatch.core.methods.views import VIEW_SIDE
from keenwatch.core.priorities import Priority
from keenwatch.core.threads import in_thread
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.messages import MatchRequest, PhraseRequest
from keenwatch.video.pictures import Picture, cut_out

_TIER = "glance"
_STORED = "<f2"


def model_of(profile: Profile) -> str:
    """Empty for a profile that has no glance, and so nothing to search with."""
    return short_name(tier.model) if (tier := profile.phrase_tiers.get(_TIER)) else ""


def blended(views: Vectors) -> Vector:
    """One unit vector for a picture and its crop, so that both the setting and what moves in it can be found."""
    total = views.sum(0)
    return np.asarray(total / max(float(np.sqrt(np.square(total).sum())), 1e-9))


def to_bytes(vector: Vector) -> bytes:
    return vector.astype(_STORED).tobytes()


def from_bytes(stored: Sequence[bytes]) -> Vectors:
    return np.frombuffer(b"".join(stored), _STORED).reshape(len(stored), -1).astype(np.float32)


def checked_words(words: str) -> str:
    if len(words) > MAX_TEXT:
        raise LimitError(f"the search is past the limit of {MAX_TEXT} characters")
    if not any(map(str.isalnum, words)):
        raise InputError("say what to look for, such as: a red car")
    return " ".join(words.split())


async def embed_words(encoder: Encoder, words: str) -> Vector:
    (rows,) = await encoder.embed_phrases([PhraseRequest(_TIER, (words,), Priority.REVIEW, is_query=True)])
    return blended(rows)


async def embed_picture(encoder: Encoder, picture: Picture, crops: Sequence[Region]) -> Vector:
    views = await in_thread(lambda: tuple(cut_out(picture, part, VIEW_SIDE) for part in (WHOLE, *crops)))
    (match,) = await encoder.match([MatchRequest(_TIER, views, Priority.RECORDING)])
    return blended(match.embedding)
