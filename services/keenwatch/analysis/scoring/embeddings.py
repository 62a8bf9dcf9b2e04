"""A stream's recent embeddings, so that each frame is encoded once however many windows show it."""

from collections import OrderedDict
from collections.abc import Sequence

from keenwatch.core.priorities import Priority
from keenwatch.core.telemetry import metrics
from keenwatch.models.engine import Embedding
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.messages import EncodeRequest
from keenwatch.video.sampler import Sample

_CAPACITY = 64


class Embeddings:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._by_frame: OrderedDict[int, Embedding] = OrderedDict()

    def get(self, sample: Sample) -> Embedding | None:
        return self._by_frame.get(sample.frame)

    async def of(self, samples: Sequence[Sample], priority: Priority) -> tuple[Embedding, ...]:
        found = {sample.frame: known for sample in samples if (known := self.get(sample))}
        if missing := {s.frame: EncodeRequest(s.picture, priority) for s in samples if s.frame not in found}:
            found |= zip(missing, await self._encoder.encode([*missing.values()]), strict=True)
        metrics.embeddings.labels("miss").inc(len(missing))
        metrics.embeddings.labels("hit").inc(len(found) - len(missing))
        for frame, embedding in found.items():
            self._by_frame[frame] = embedding
            self._by_frame.move_to_end(frame)
        while len(self._by_frame) > _CAPACITY:
            self._by_frame.popitem(last=False)
        return tuple(found[sample.frame] for sample in samples)
