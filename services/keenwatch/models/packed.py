"""Many continuations in one forward pass, for models made of plain attention.

Tokens form a tree. Each is computed once and masked to see only its ancestors, so questions share their images and any
text that they start with, and still give what a full forward of each would.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from transformers import DynamicCache

from keenwatch.models.chat import Tokens
from keenwatch.models.engine import Embedding
from keenwatch.models.family import Family, Path, Span

_LONG_OPENING = 512  # Past this, a causal kernel on its own beats saving one pass over the weights.


@dataclass
class _Tree:
    slots: range
    next_position: int
    children: dict[tuple[int, int], int] = field(default_factory=dict)
    """The cache slot of a token, by its parent's slot and its id."""


class PackedContext:
    def __init__(self, family: Family) -> None:
        self._family = family
        self._cache = DynamicCache(config=family.config)
        self._trees: dict[tuple[Embedding, ...], _Tree] = {}
        self._hidden: dict[int, Tensor] = {}
        self._size = 0

    @property
    def text_tokens(self) -> int:
        return sum(len(tree.children) for tree in self._trees.values())

    def read(self, paths: Sequence[Path]) -> Tensor:
        """The last hidden state of each path."""
        spans = self._plant([images for images, _ in paths])
        past = self._size - sum(len(span.embeds) for span in spans)
        lines = [self._grow(self._trees[images], tokens, spans) for images, tokens in paths]
        if spans:
            hidden = self._family.forward([Span.join(spans)], self._mask(lines, past), self._cache)
            self._hidden.update(enumerate(hidden[0], past))
        return torch.stack([self._hidden[line[-1]] for line in lines])

    def _plant(self, openings: Sequence[tuple[Embedding, ...]]) -> list[Span]:
        spans = []
        for images in openings:
            if images not in self._trees:
                span, start = self._family.opening(images), self._size
                self._size += len(span.embeds)
                self._trees[images] = _Tree(range(start, self._size), span.next_position)
                if start == 0 and self._size > _LONG_OPENING:
                    self._family.forward([span], None, self._cache)
                else:
                    spans.append(span)
        return spans

    def _grow(self, tree: _Tree, tokens: Tokens, spans: list[Span]) -> list[int]:
        """Give slots to the tokens that have none, add those to `spans`, and return the whole path's slots."""
        line, before = list(tree.slots), self._size
        for token in tokens:
            slot = tree.children.setdefault((line[-1], token), self._size)
            self._size += slot == self._size
            line.append(slot)
        if fresh := self._size - before:
            end = tree.next_position + len(tokens)
            spans.append(self._family.text(tokens[-fresh:], range(end - fresh, end)))
        return line

    def _mask(self, lines: Sequence[list[int]], past: int) -> Tensor:
        visible = torch.zeros(self._size - past, self._size, dtype=torch.bool)
        for line in lines:
            slots = torch.tensor(line)
            fresh = slots[slots >= past, None]
            visible[fresh - past, slots] = slots <= fresh  # Slots ascend along a path.
        return visible[None, None].to(self._family.device)
