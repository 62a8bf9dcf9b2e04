"""How the Localizer and the Describer reach a model: the scoring one, or one of their own."""

from collections.abc import Sequence

from keenwatch.core.priorities import Priority
from keenwatch.models.engine import Embedding, ModelInfo
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.messages import EncodeRequest, Shot
from keenwatch.stages.reasoner import Reasoner


class ModelAccess:
    def __init__(self, encoder: Encoder, reasoner: Reasoner, *, shared: bool) -> None:
        """`shared` says that this is the scoring model, so the embeddings that shots carry can be used."""
        self._encoder = encoder
        self.reasoner = reasoner
        self._shared = shared
        self._info: ModelInfo | None = None

    async def info(self) -> ModelInfo:
        if self._info is None:
            (self._info,) = await self.reasoner.info(["scoring"])
        return self._info

    async def embed(self, shots: Sequence[Shot]) -> tuple[Embedding, ...]:
        known = [shot.embedding if self._shared else None for shot in shots]
        missing = [EncodeRequest(shot.picture, Priority.REVIEW) for shot, e in zip(shots, known, strict=True) if not e]
        encoded = iter(await self._encoder.encode(missing) if missing else ())
        return tuple(embedding or next(encoded) for embedding in known)
