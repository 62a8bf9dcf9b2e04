"""Uploaded recordings: how far each has got, and how it ended."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select, update

from keenwatch.core.errors import NotFoundError
from keenwatch.store import incidents, leases, schema
from keenwatch.store.database import insert_new, storable
from keenwatch.store.streams import remember
from keenwatch_client.v1 import keenwatch_pb2 as pb

_row = schema.recordings.c


@dataclass(frozen=True)
class Recording:
    stream: pb.Stream
    stored_s: float
    duration_s: float
    """0 where its header does not say."""
    done_s: float
    incidents: int
    health: Sequence[pb.Health]
    summary: pb.Summary | None
    problem: str
    is_running: bool


def begin(connection: Connection, stream: pb.Stream, duration_s: float) -> None:
    remember(connection, [stream])
    row = {"stream_id": stream.id, "stored_s": time.time(), "duration_s": duration_s}
    insert_new(connection, schema.recordings, **row, health=[], problem="")


def finish(connection: Connection, stream_id: int, summary: pb.Summary, health: Sequence[pb.Health]) -> None:
    brief = pb.Summary()
    brief.CopyFrom(summary)
    brief.ClearField("refined_scores")
    _set(connection, stream_id, summary=brief.SerializeToString(), health=[(h.time_s, h.state) for h in health])


def fail(connection: Connection, stream_id: int, problem: str) -> None:
    _set(connection, stream_id, problem=storable(problem))


def cancel(connection: Connection, stream_id: int) -> None:
    """Whichever Coordinator has it finds out at its next write."""
    if _set(connection, stream_id, problem="the analysis was cancelled"):
        leases.take_away(connection, stream_id)
        incidents.interrupt_stream(connection, stream_id)


def listed(connection: Connection, count: int, before_s: float | None = None) -> list[Recording]:
    """The newest first."""
    return _found(connection, count, *([] if before_s is None else [_row.stored_s < before_s]))


def get(connection: Connection, stream_id: int) -> Recording:
    for recording in _found(connection, 1, _row.stream_id == stream_id):
        return recording
    raise NotFoundError("there is no such recording")


def _found(connection: Connection, count: int, *conditions: Any) -> list[Recording]:
    decision, incident, lease, stream = schema.decisions.c, schema.incidents.c, schema.leases.c, schema.streams.c
    latest = select(decision.end_s).where(decision.stream_id == _row.stream_id).order_by(decision.start_s.desc())
    standing = (incident.stream_id == _row.stream_id, incident.verdict != pb.Incident.VERDICT_DISMISSED)
    query = select(
        schema.recordings,
        stream.name,
        latest.limit(1).scalar_subquery().label("done_s"),
        select(func.count()).where(*standing).scalar_subquery().label("incidents"),
        select(lease.name)
        .where(lease.stream_id == _row.stream_id, lease.member.is_not(None))
        .exists()
        .label("is_held"),
    ).join(schema.streams, stream.id == _row.stream_id)
    return [
        Recording(
            pb.Stream(id=row.stream_id, name=row.name, origin=pb.Stream.ORIGIN_RECORDING),
            row.stored_s,
            row.duration_s,
            row.done_s or 0,
            row.incidents,
            [pb.Health(time_s=time_s, state=state) for time_s, state in row.health],
            None if row.summary is None else pb.Summary.FromString(row.summary),
            row.problem,
            row.is_held and row.summary is None and not row.problem,
        )
        for row in connection.execute(query.where(*conditions).order_by(_row.stored_s.desc()).limit(count))
    ]


def _set(connection: Connection, stream_id: int, **values: Any) -> bool:
    """Only while it has not ended."""
    unfinished = (_row.stream_id == stream_id, _row.summary.is_(None), _row.problem == "")
    return bool(connection.execute(update(schema.recordings).where(*unfinished).values(values)).rowcount)
