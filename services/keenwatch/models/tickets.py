"""A place in a model's queue: whose work it is, and since when it waits. It follows a stage call across the cluster."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


class Lapsed(BaseException):
    """The work was stale before the model began it. Like a cancellation, it is not counted or traced as a failure."""

    def __init__(self, was_next: bool) -> None:
        super().__init__(was_next)
        self.was_next = was_next
        """Otherwise it was reached only because the work ahead of it had lapsed too."""


@dataclass(eq=False)
class QueueTicket:
    """Times are on the wall clock, which machines share."""

    client: str = ""
    """The connection that brought the work. The server's own cameras have none."""
    since_s: float | None = None
    """One place in the queue for all the steps of a decision. Without it, each step joins at the back."""
    lapses_s: float = math.inf
    lapse: Lapsed | None = None

    def begin(self) -> None:
        """Work that the model has begun is finished, however late."""
        self.lapses_s = math.inf


_current: ContextVar[QueueTicket | None] = ContextVar("ticket", default=None)


def current_ticket() -> QueueTicket:
    return _current.get() or QueueTicket()


@contextmanager
def holding(ticket: QueueTicket) -> Iterator[None]:
    """The block ends early if the ticket lapses, and its `lapse` then says so."""
    outside = _current.set(ticket)
    try:
        yield
    except Lapsed as lapse:
        ticket.lapse = lapse.with_traceback(None)  # Its frames hold pictures.
    finally:
        _current.reset(outside)
