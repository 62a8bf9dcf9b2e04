"""Continuations as rows of a batch, each on its own copy of the state that the images left.

Recurrent layers cannot be masked, so this is how they share a prefix. It also lets one forward serve many streams:
rows go together when they have seen equally many tokens, as the windows of equally sized cameras have.
Replies, which add one token at a time, go together whatever their lengths.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor
from transformers import Cache, DynamicCache

from keenwatch.models.caches import join_rows, padded, take_row
from keenwatch.models.chat import Tokens
from keenwatch.models.engine import Embedding
from keenwatch.models.family import Family, Path, Span
from keenwatch.models.memory import BatchLimit

T = TypeVar("T")

# These bound the memory of one forward, where there is room for the largest batch.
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
    def __init__(self, family: Family, limit: BatchLimit) -> None:
        self._family, self._limit = family, limit
        self._openings: dict[tuple[Embedding, ...], _State] = {}
        self._replies: dict[Path, _State] = {}

    @staticmethod
    def read_together(requests: Sequence[tuple["ForkedContext", Sequence[Path]]]) -> list[Tensor]:
        """For each context, the last hidden state of each of its paths. Only the images' state is kept."""
        family, share = requests[0][0]._family, requests[0][0]._limit.share
        wanted = dict.fromkeys((context, images) for context, paths in requests for images, _ in paths)
        new = [(context, images) for context, images in wanted if images not in context._openings]
        states = _prefill(family, [family.opening(images) for _, images in new], share)
        for (context, images), state in zip(new, states, strict=True):
            context._openings[images] = state
        tails = [(context._openings[images], tokens) for context, paths in requests for images, tokens in paths]
        ends = {index: state.hidden for index, state in _continue(family, tails, share)}
        return list(torch.stack([ends[i] for i in range(len(tails))]).split([len(paths) for _, paths in requests]))

    @staticmethod
    def extend_together(paths: Sequence[tuple["ForkedContext", Path]]) -> Tensor:
        """The last hidden state of each path. One that adds a token to an earlier path takes over its state."""
        family, share = paths[0][0]._family, paths[0][0]._limit.share
        earlier = {(context, path): context._replies.get(_shortened(path)) for context, path in paths}
        going = [(context, path, state) for (context, path), state in earlier.items() if state]
        starting = [key for key, state in earlier.items() if not state]
        for context, path, _ in going:
            context._replies.pop(_shortened(path), None)
        for index, state in _continue(family, [(state, path[1][-1:]) for _, path, state in going], share):
            context, path, _ = going[index]
            context._replies[path] = state
        states = _prefill(family, [_whole(family, path) for _, path in starting], share)
        for (context, path), state in zip(starting, states, strict=True):
            context._replies[path] = state
        return torch.stack([context._replies[path].hidden for context, path in paths])


def _shortened(path: Path) -> Path:
    images, tokens = path
    return images, tokens[:-1]


def _whole(family: Family, path: Path) -> Span:
    images, tokens = path
    opening = family.opening(images)
    start = opening.next_position
    return Span.join([opening, family.text(tokens, range(start, start + len(tokens)))])


def _prefill(family: Family, spans: Sequence[Span], share: float) -> list[_State]:
    states = {}
    for group in _groups(spans, lambda span: len(span.embeds), _MAX_FRESH_TOKENS, share):
        cache = DynamicCache(config=family.config)
        ends = family.forward(list(group.values()), None, cache)[:, -1].clone()
        for row, (index, span) in enumerate(group.items()):
            states[index] = _State(take_row(cache, row), len(span.embeds), span.next_position, ends[row])
    return [states[index] for index in range(len(spans))]


def _continue(family: Family, tails: Sequence[tuple[_State, Tokens]], share: float) -> Iterator[tuple[int, _State]]:
    """Each tail's index and state. Padding goes on the right, where it changes a row's cache but not its hidden."""
    # Recurrent state has no length, so for a single token only the keys and values need lining up.
    may_mix = all(len(tokens) == 1 for _, tokens in tails) and (family.plain_attention or family.is_recurrent)
    longest = max((state.length for state, _ in tails), default=0)
    for group in _groups(tails, lambda tail: longest if may_mix else tail[0].length, _MAX_CACHED_TOKENS, share):
        width = max(len(tokens) for _, tokens in group.values())
        length = max(state.length for state, _ in group.values())
        gaps = [length - state.length for state, _ in group.values()]
        cache = join_rows([padded(state.cache, gap) for (state, _), gap in zip(group.values(), gaps, strict=True)])
        rows = [
            family.text(tokens + (0,) * (width - len(tokens)), range(state.next_position, state.next_position + width))
            for state, tokens in group.values()
        ]
        mask = (torch.arange(length + width) >= torch.tensor(gaps)[:, None]).to(family.device) if any(gaps) else None
        hidden = family.forward(rows, mask, cache)
        for row, (index, (state, tokens)) in enumerate(group.items()):
            own, end = padded(take_row(cache, row), -gaps[row]), hidden[row, len(tokens) - 1]
            yield index, _State(own, state.length + width, state.next_position + width, end)


def _groups(items: Sequence[T], length: Callable[[T], int], max_tokens: int, share: float) -> Iterator[dict[int, T]]:
    """Batches of equally long items, by index."""
    alike = defaultdict(list)
    for index, item in enumerate(items):
        alike[length(item)].append((index, item))
    for tokens, members in alike.items():
        rows = max(1, int(share * min(_MAX_ROWS, max_tokens // tokens)))
        for start in range(0, len(members), rows):
            yield dict(members[start : start + rows])
