"""Which card each part of each model goes on, and how much memory it gets there. It needs only their sizes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keenwatch.core.errors import InputError
from keenwatch.models.cards import Card
from keenwatch.models.engine import Part

Key = tuple[str, Part]

_PROCESS_BYTES = 0.5e9  # What CUDA itself takes on a card, for each process.


class DoesNotFitError(InputError):
    pass


@dataclass(frozen=True)
class Load:
    key: Key
    weight_bytes: float
    working_bytes: float
    """The least that it needs beyond its weights, on each of its cards."""
    cards: int = 1
    """Its weights are split between this many."""
    copies: int = 1
    beside: Key | None = None
    """It goes on that load's first card, because one engine holds both."""

    @property
    def least_bytes(self) -> float:
        """For one copy, on each of its cards."""
        return self.weight_bytes / self.cards + self.working_bytes + (0 if self.beside else _PROCESS_BYTES)


@dataclass(frozen=True)
class Seat:
    """Where one copy of a load runs."""

    cards: tuple[Card, ...] = ()
    """None, for the CPU."""
    working_bytes: float = 0
    """What it may use beyond its weights, on each."""
    share: float = 0
    """Of each card's whole memory, weights included."""


Seats = Mapping[Key, Seat]
ON_THE_CPU = Seat()


def place(loads: Sequence[Load], cards: Sequence[Card]) -> dict[Key, Seat]:
    """Largest first, each on the emptiest cards. What is left of a card is shared out by how much work each does."""
    left = {card: float(card.free_bytes) for card in cards}
    chosen: dict[Key, tuple[Card, ...]] = {}
    for leader in sorted((load for load in loads if load.beside is None), key=lambda load: -load.least_bytes):
        if leader.cards > len(cards):
            raise DoesNotFitError(f"tensor_parallel is {leader.cards}, and the number of usable GPUs is {len(cards)}")
        emptiest = tuple(sorted(cards, key=lambda card: -left[card])[: leader.cards])
        for load in (leader, *(load for load in loads if load.beside == leader.key)):
            chosen[load.key] = emptiest[: load.cards]
            for card in chosen[load.key]:
                if (needed := load.copies * load.least_bytes) > left[card]:
                    raise DoesNotFitError(
                        f"the {load.key[1]} part of {load.key[0]} needs {needed / 1e9:.1f} GB of GPU memory, "
                        f"and {left[card] / 1e9:.1f} GB is left on the {card.name}"
                    )
                left[card] -= needed

    working: dict[Card, float] = defaultdict(float)
    for load in loads:
        for card in chosen[load.key]:
            working[card] += load.copies * load.working_bytes

    def seat(load: Load) -> Seat:
        own = chosen[load.key]
        working_bytes = load.working_bytes * (1 + min(left[card] / working[card] for card in own))
        share = (load.weight_bytes / load.cards + working_bytes) / max(card.total_bytes for card in own)
        return Seat(own, working_bytes, share)

    return {load.key: seat(load) for load in loads}
