"""SigLIP's text tower. It is in memory only while new phrases are coming, or once someone has searched."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoTokenizer, SiglipTextModel

from keenwatch.core.priorities import Priority
from keenwatch.models.compiled import Compiled, Shape, Traceable
from keenwatch.models.on_demand import OnDemand
from keenwatch.models.phrase_cache import recalled, remembered
from keenwatch.models.scheduler import SHARED

_PHRASES_A_BATCH = 16
_TOWER_KEPT_S = 120.0  # Someone who is writing a rule tries one wording after another.
_MOST_PHRASES = 4096


class TextTower:
    def __init__(self, folder: Path, *, in_int8: bool = False) -> None:
        model: Any = SiglipTextModel.from_pretrained(folder, dtype=torch.float32)
        self._lookup, self._length = model.embeddings, model.config.max_position_embeddings
        self._layers = Compiled(_Layers(model), folder) if in_int8 else _Layers(model)
        self._tokenizer = AutoTokenizer.from_pretrained(folder)

    @torch.no_grad()
    def embed(self, phrases: Sequence[str]) -> Tensor:
        # As it was trained: in lower case, padded to its full length, with the padding attended to.
        tokens = self._tokenizer(
            [phrase.lower() for phrase in phrases],
            padding="max_length",
            truncation=True,
            max_length=self._length,
            return_tensors="pt",
        )["input_ids"]
        return normalize(torch.cat([self._layers(self._lookup(batch))[0] for batch in tokens.split(_PHRASES_A_BATCH)]))


class _Layers(Traceable):
    """All but the table of words, which is most of the weights and hardly read."""

    is_by_row = True

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder, self.norm, self.head = model.encoder, model.final_layer_norm, model.head
        self._phrase = (1, model.config.max_position_embeddings, model.config.hidden_size)

    def inputs(self) -> list[tuple[Tensor, Shape]]:
        return [(torch.zeros(self._phrase), self._phrase)]

    def forward(self, words: Tensor) -> tuple[Tensor]:
        return (self.head(self.norm(self.encoder(inputs_embeds=words).last_hidden_state[:, -1])),)


class PhraseEmbeddings:
    """For phrases that arrive at run time. Each is embedded once, in a step of its own, and kept on disk."""

    def __init__(self, folder: Path, phrases: Sequence[str], embeddings: Tensor, *, in_int8: bool) -> None:
        self._folder = folder
        self._fixed: dict[str, NDArray[np.float32]] = dict(zip(phrases, embeddings.cpu().numpy(), strict=True))
        self._recent: OrderedDict[str, NDArray[np.float32]] = OrderedDict()
        self._tower = OnDemand(partial(TextTower, folder, in_int8=in_int8), _TOWER_KEPT_S)

    async def of(self, phrase: str, priority: Priority) -> NDArray[np.float32]:
        if (known := self._fixed.get(phrase, self._recent.get(phrase))) is not None:
            return known
        if (rows := recalled(self._folder, [phrase])) is None:
            rows = await SHARED.run(priority, partial(self._embed, await self._tower.get()), phrase)
        embedding = self._recent[phrase] = np.array(rows[0].numpy(), np.float32)
        if len(self._recent) > _MOST_PHRASES:
            self._recent.popitem(last=False)
        return embedding

    async def of_queries(self, queries: Sequence[str], priority: Priority) -> NDArray[np.float32]:
        """Someone is waiting for each, and loading takes seconds."""
        self._tower.kept_s = None
        tower = await self._tower.get()
        return await SHARED.run(priority, lambda batch: [tower.embed(*batch).numpy()], queries)

    def _embed(self, tower: TextTower, phrases: list[str]) -> list[Tensor]:
        return [remembered(self._folder, phrases, lambda: tower.embed(phrases))]
