"""Continuations as rows of a batch, each on its own copy of the state that the images left.

Recurrent layers cannot be masked, so this is how they share a prefix. It also lets one forward serve many streams:
rows go together when they have seen equally many tokens, as the windows of equally sized cameras have.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor
from transformers import Cache, DynamicCache

from keenwatch.models.caches import join_rows, take_row
from keenwatch.models.chat import Tokens
from keenwatch.models.engine import Embedding
from keenwatch.models.family import Family, Path, Span

T = TypeVar("T")

# These bound the memory of one forward.
_MAX_ROWS = 64
_MAX_FRESH_TOKENS = 16384
_MAX_CACHED_TOKENS = 32768


@dataclass(frozen=True, eq=False)
class _State:
    cache: Cache
    length: int
    next_position: int
    hidden: Tensor


class ForkedContext:
    def __init__(self, family: Family) -> None:
        self._family = family
        self._openings: dict[tuple[Embedding, ...], _State] = {}
        self._replies: dict[Path, _State] = {}

    @staticmethod
    def read_together(requests: Sequence[tuple["ForkedContext", Sequence[Path]]]) -> list[Tensor]:
        """For each context, the last hidden state of each of its paths. Only the images' state is kept."""
        family = requests[0][0]._family
        wanted = dict.fromkeys((context, images) for context, paths in requests for images, _ in paths)
        new = [(context, images) for context, images in wanted if images not in context._openings]
        for (context, images), state in zip(new, _prefill(family, [family.opening(i) for _, i in new]), strict=True):
            context._openings[images] = state
        tails = [(context._openings[images], tokens) for context, paths in requests for images, tokens in paths]
        ends = {index: state.hidden for index, state in _continue(family, tails)}
        return list(torch.stack([ends[i] for i in range(len(tails))]).split([len(paths) for _, paths in requests]))

    def extend(self, paths: Sequence[Path]) -> Tensor:
        """The last hidden state of each path. One that adds a token to an earlier path takes over its state."""
        family, known = self._family, self._replies
        distinct = dict.fromkeys(paths)
        going = [(images, tokens) for images, tokens in distinct if (images, tokens[:-1]) in known]
        starting = [path for path in distinct if path not in going]
        steps = [(known[images, tokens[:-1]], tokens[-1:]) for images, tokens in going]
        for images, tokens in going:
            known.pop((images, tokens[:-1]), None)
        known.update((going[index], state) for index, state in _continue(family, steps))
        known.update(zip(starting, _prefill(family, [_whole(family, path) for path in starting]), strict=True))
        return torch.stack([known[path].hidden for path in paths])


def _whole(family: Family, path: Path) -> Span:
    images, tokens = path
    opening = family.opening(images)
    start = opening.next_position
    return Span.join([opening, family.text(tokens, range(start, start + len(tokens)))])


def _prefill(family: Family, spans: Sequence[Span]) -> list[_State]:
    states = {}
    for group in _groups(spans, lambda span: len(span.embeds), _MAX_FRESH_TOKENS):
        cache = DynamicCache(config=family.config)
        ends = family.forward(list(group.values()), None, cache)[:, -1].clone()
        for row, (index, span) in enumerate(group.items()):
            states[index] = _State(take_row(cache, row), len(span.embeds), span.next_position, ends[row])
    return [states[index] for index in range(len(spans))]


def _continue(family: Family, tails: Sequence[tuple[_State, Tokens]]) -> Iterator[tuple[int, _State]]:
    """Each tail's index and state. Padding goes on the right, where it changes a row's cache but not its hidden."""
    for group in _groups(tails, lambda tail: tail[0].length, _MAX_CACHED_TOKENS):
        width = max(len(tokens) for _, tokens in group.values())
        cache = join_rows([state.cache for state, _ in group.values()])
        rows = [
            family.text(tokens + (0,) * (width - len(tokens)), range(state.next_position, state.next_position + width))
            for state, tokens in group.values()
        ]
        hidden = family.forward(rows, None, cache)
        for row, (index, (state, tokens)) in enumerate(group.items()):
            end = hidden[row, len(tokens) - 1]
            yield index, _State(take_row(cache, row), state.length + width, state.next_position + width, end)


def _groups(items: Sequence[T], length: Callable[[T], int], max_tokens: int) -> Iterator[dict[int, T]]:
    """Batches of equally long items, by index."""
    alike = defaultdict(list)
    for index, item in enumerate(items):
        alike[length(item)].append((index, item))
    for tokens, members in alike.items():
        rows = max(1, min(_MAX_ROWS, max_tokens // tokens))
        for start in range(0, len(members), rows):
            yield dict(members[start : start + rows])
