"""A batch of the journal's writes as one transaction, in few statements however many streams it holds."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from opentelemetry.trace import Span
from sqlalchemy import Connection

from keenwatch.core.stream_state import StreamState
from keenwatch.core.telemetry import tracing
from keenwatch.store import checkpoints, decisions, embeddings, leases
from keenwatch.store.leases import Lease
from keenwatch_client.v1 import keenwatch_pb2 as pb


@dataclass
class Write:
    """It is stored whole, or not at all if its lease has been lost."""

    lease: Lease | None
    changes: Sequence[Callable[[Connection], object]] = ()
    decisions: Sequence[tuple[pb.Stream, pb.Decision]] = ()
    checkpoint: StreamState | None = None
    moments: Sequence[tuple[pb.Stream, pb.Moment]] = ()
    seizes: bool = False
    """A call takes its lease through the journal, so that it can start while the database is away."""
    done: asyncio.Event = field(default_factory=asyncio.Event)
    span: Span = field(default_factory=partial(tracing.begin, "store"))


def apply(connection: Connection, batch: Sequence[Write]) -> set[Lease]:
    """Returns the leases whose writes were refused."""
    for write in batch:
        if write.lease and write.seizes:
            leases.seize(connection, write.lease)
    lost = leases.lost_among(connection, {write.lease for write in batch if write.lease})
    made: list[tuple[pb.Stream, pb.Decision]] = []
    moments: list[tuple[pb.Stream, pb.Moment]] = []
    states: dict[int, StreamState] = {}
    for write in (write for write in batch if write.lease not in lost):
        made += write.decisions
        moments += write.moments
        if write.checkpoint and write.lease and write.lease.stream_id is not None:
            states[write.lease.stream_id] = write.checkpoint
        for change in write.changes:  # A change may read the decisions that came before it.
            decisions.add_all(connection, made)
            made = []
            change(connection)
    decisions.add_all(connection, made)
    embeddings.add_all(connection, moments)
    checkpoints.save_all(connection, states)
    return lost
