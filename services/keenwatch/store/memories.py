"""What the scorer remembers: how each live stream ordinarily looks, and the incidents that people have marked."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, select, update

from keenwatch.core.marks import Arrays, Mark
from keenwatch.store.arrays import from_bytes, to_bytes
from keenwatch.store.database import upsert
from keenwatch.store.schema import incidents, memories, moments, streams
from keenwatch.store.streams import ids_named
from keenwatch_client.v1 import keenwatch_pb2 as pb

MARKS_OF_A_SORT = 64


def save(connection: Connection, stream_id: int, memory: Arrays) -> None:
    upsert(connection, memories, stream_id=stream_id, stored_s=time.time(), body=to_bytes([memory]))


def load(connection: Connection, stream_id: int) -> Arrays:
    body = connection.scalar(select(memories.c.body).where(memories.c.stream_id == stream_id))
    return next(iter(from_bytes(body)), {}) if body else {}


def forget(connection: Connection, stream_id: int) -> None:
    connection.execute(delete(memories).where(memories.c.stream_id == stream_id))


def save_moments(connection: Connection, incident_id: str, kept: Sequence[Arrays]) -> None:
    upsert(connection, moments, incident_id=incident_id, stored_s=time.time(), body=to_bytes(kept))


def note_mark(connection: Connection, incident_id: str, *, is_marked: bool) -> None:
    marked_s = time.time() if is_marked else None
    connection.execute(update(moments).where(moments.c.incident_id == incident_id).values(marked_s=marked_s))


def marks_on(connection: Connection, name: str) -> list[Mark]:
    """The newest on the live streams of that name. Each sort has its own limit, so no real one is crowded out."""
    live = connection.scalars(ids_named(name).where(streams.c.origin != pb.Stream.ORIGIN_RECORDING)).all()
    query = (
        select(incidents.c.body, moments.c.body)
        .join(incidents, incidents.c.id == moments.c.incident_id)
        .where(moments.c.marked_s.is_not(None), incidents.c.stream_id.in_(live))
        .order_by(moments.c.marked_s.desc())
        .limit(MARKS_OF_A_SORT)
    )
    marks = []
    for is_false in (False, True) if live else ():
        for incident_body, body in connection.execute(query.where(incidents.c.false_alarm == is_false)):
            incident = pb.StoredIncident.FromString(incident_body).incident
            marks.append(Mark(incident.id, not is_false, from_bytes(body), incident.rule))
    return marks
