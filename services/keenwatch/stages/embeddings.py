"""The Reasoner's source of embeddings. It asks the Encoder itself, and keeps the latest for frames shown again."""

from collections.abc import Hashable, Sequence

from cachetools import LRUCache

from keenwatch.config.profile import Profile
from keenwatch.core.priorities import Priority
from keenwatch.core.telemetry.observations import observe
from keenwatch.models.engine import Embedding
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.messages import EncodeRequest
from keenwatch.stages.parcel import Parcel

_FOR_REVIEWS = 64 * 2**20
_FOR_SHARED_FRAMES = 2**30


def cache_bytes(profile: Profile) -> int:
    window = profile.window
    shares_frames = profile.scorer == "captions" or (window.frames - 1) * window.spacing_s >= window.every_s
    return _FOR_SHARED_FRAMES if shares_frames else _FOR_REVIEWS


class Embeddings:
    def __init__(self, encoder: Encoder, capacity_bytes: int = _FOR_REVIEWS) -> None:
        self._encoder = encoder
        self._kept: LRUCache[Hashable, Embedding] = LRUCache(capacity_bytes, lambda image: image.tokens.nbytes)

    async def of(self, windows: Sequence[Sequence[Parcel]], priority: Priority) -> list[tuple[Embedding, ...]]:
        """One call to the Encoder at most."""
        keys = [[picture.key() for picture in window] for window in windows]
        wanted = {key: picture for pair in zip(keys, windows, strict=True) for key, picture in zip(*pair, strict=True)}
        found = {key: image for key in wanted if (image := self._kept.get(key))}
        observe("embedding_cache", len(found), "hit")
        if missing := {key: EncodeRequest(picture, priority) for key, picture in wanted.items() if key not in found}:
            encoded = dict(zip(missing, await self._encoder.encode([*missing.values()]), strict=True))
            observe("embedding_cache", len(encoded), "miss")
            self._kept.update({key: each for key, each in encoded.items() if each.tokens.nbytes <= self._kept.maxsize})
            found |= encoded
        return [tuple(found[key] for key in window) for window in keys]
