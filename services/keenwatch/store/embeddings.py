"""The embeddings that a search by meaning looks through, each with a small picture."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, or_, select, update

from keenwatch.store.database import insert_all
from keenwatch.store.schema import embeddings, incidents, streams, thumbnails
from keenwatch.store.streams import remember
from keenwatch_client.v1 import keenwatch_pb2 as pb

_row = embeddings.c
ORDINARY = _row.incident_id.is_(None)


class Tally(NamedTuple):
    """Of a range of ids. It changes whenever one comes or goes."""

    rows: int
    total: int


def add_all(connection: Connection, made: Sequence[tuple[pb.Stream, pb.Moment]]) -> None:
    remember(connection, (stream for stream, _ in made))
    _add(connection, made, time.time(), None)


def _add(
    connection: Connection, made: Sequence[tuple[pb.Stream, pb.Moment]], stored_s: float, incident_id: str | None
) -> None:
    each = [(stream, moment, vector) for stream, moment in made for vector in moment.embeddings]
    rows = [
        {
            "model": moment.model,
            "stream_id": stream.id,
            "start_s": moment.start_s,
            "end_s": moment.end_s,
            "time_s": moment.start_s if stream.origin == pb.Stream.ORIGIN_CAMERA else stored_s,
            "incident_id": incident_id,
            "bytes": len(vector) + len(moment.jpeg),
            "vector": vector,
        }
        for stream, moment, vector in each
    ]
    if rows:
        ids = connection.scalars(insert(embeddings).returning(_row.id, sort_by_parameter_order=True), rows).all()
        insert_all(connection, thumbnails, [{"id": i, "jpeg": m.jpeg} for i, (_, m, _) in zip(ids, each, strict=True)])


def next_unembedded(connection: Connection, model: str) -> pb.StoredIncident | None:
    """Those that have just changed go before those of another model."""
    by = incidents.c.embedded_by
    for which in (by.is_(None), or_(by < model, by > model)):  # Unlike `!=`, this uses the index.
        query = select(incidents.c.body).where(which).order_by(incidents.c.stored_s.desc()).limit(1)
        if connection.scalar(select(incidents.c.id).where(which).limit(1)) and (body := connection.scalar(query)):
            return pb.StoredIncident.FromString(body)
    return None


def of_incident(connection: Connection, incident_id: str, model: str) -> Sequence[Row[*tuple[Any, ...]]]:
    query = select(_row.id, _row.start_s, _row.vector).where(_row.incident_id == incident_id)
    return [row for row in connection.execute(query.add_columns(_row.model)) if row.model == model]


def add_to_incident(
    connection: Connection, stored: pb.StoredIncident, model: str, moments: Sequence[pb.Moment]
) -> None:
    """`stored` is as it was when they were made. If it has changed since, it is looked at again."""
    which = incidents.c.id == stored.incident.id
    if (body := connection.scalar(select(incidents.c.body).where(which).with_for_update())) is None:
        return
    delete_some(connection, (_row.incident_id == stored.incident.id) & (_row.model != model))
    known = {row.start_s for row in of_incident(connection, stored.incident.id, model)}
    fresh = [(stored.stream, moment) for moment in moments if moment.start_s not in known]
    _add(connection, fresh, stored.stored_s, stored.incident.id)
    if pb.StoredIncident.FromString(body) == stored:
        connection.execute(update(incidents).where(which).values(embedded_by=model))


def after(connection: Connection, model: str, last_id: int, count: int) -> Sequence[Row[*tuple[Any, ...]]]:
    query = select(_row.id, _row.stream_id, _row.start_s, _row.end_s, _row.time_s, _row.vector)
    return connection.execute(query.where(_row.model == model, _row.id > last_id).order_by(_row.id).limit(count)).all()


def tally(connection: Connection, model: str, after_id: int, last_id: int) -> Tally:
    within = (_row.model == model, _row.id > after_id, _row.id <= last_id)
    rows, total = connection.execute(select(func.count(), func.sum(_row.id)).where(*within)).one()
    return Tally(rows, int(total or 0))


def hits_at(connection: Connection, ids: Collection[int]) -> dict[int, pb.Hit]:
    """For each that is still kept, as much of a hit as its row tells."""
    query = (
        select(_row.id, _row.time_s, _row.stream_id, streams.c.name, streams.c.origin, thumbnails.c.jpeg)
        .join_from(embeddings, streams, streams.c.id == _row.stream_id)
        .join(thumbnails, thumbnails.c.id == _row.id)
    )
    return {
        row_id: pb.Hit(stream=pb.Stream(id=stream_id, name=name, origin=origin), time_s=time_s, jpeg=jpeg)
        for row_id, time_s, stream_id, name, origin, jpeg in connection.execute(query.where(_row.id.in_(ids)))
    }


def incidents_at(connection: Connection, stream_id: int, start_s: float, end_s: float) -> Sequence[str]:
    """Those that have a snapshot within that time."""
    within = (_row.stream_id == stream_id, _row.start_s >= start_s, _row.start_s <= end_s)
    found = connection.scalars(select(_row.incident_id).where(*within).order_by(_row.start_s))
    return [*dict.fromkeys(filter(None, found))]


def newest_surplus_s(connection: Connection, max_bytes: int) -> float:
    """The time of the newest ordinary moment that does not fit, or 0."""
    with_newer = func.sum(_row.bytes).over(order_by=_row.time_s.desc()).label("with_newer")
    moments = select(_row.time_s, with_newer).where(ORDINARY).subquery()
    return connection.scalar(select(func.max(moments.c.time_s)).where(moments.c.with_newer > max_bytes)) or 0.0


def delete_some(connection: Connection, condition: ColumnElement[bool], most: int = 500) -> int:
    ids = connection.scalars(select(_row.id).where(condition).limit(most)).all()
    for table in (embeddings, thumbnails) if ids else ():
        connection.execute(delete(table).where(table.c.id.in_(ids)))
    return len(ids)
