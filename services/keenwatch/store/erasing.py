"""Erase an incident or a stream's history, wherever the store holds anything of it."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, select, update

from keenwatch.core.errors import InputError, NotFoundError
from keenwatch.store import cameras, embeddings, evidence, incidents, log, recordings, schema
from keenwatch.store.database import insert_new
from keenwatch.store.retention import delete_some
from keenwatch.store.store import Store
from keenwatch.store.streams import camera_stream, ids_named
from keenwatch_client.v1 import keenwatch_pb2 as pb

_INCIDENTS_A_BATCH = 50
_NEIGHBOURS = 50
_row, _moment = schema.incidents.c, schema.embeddings.c


async def erase(store: Store, request: pb.EraseRequest) -> int:
    """Returns how many incidents went. It is safe to repeat after a failure."""
    await store.journal.flush()
    match request.WhichOneof("what"):
        case "incident_id":
            count = await _erase_one(store, request.incident_id)
        case "stream" | "stream_id":
            stream_ids = await store.write(_stop_and_forget, request)
            count = sum([await _erase_history(store, stream_id) for stream_id in stream_ids])
        case _:
            raise InputError("name an incident or a stream to erase")
    await store.delete_evidence(evidence.unwanted)
    return count


async def _erase_one(store: Store, incident_id: str) -> int:
    stored = await store.database.read(incidents.get, incident_id)
    spans: list[pb.Incident | pb.Clip] = [
        stored.incident,
        *(clip for clip in (stored.clip, *stored.later_clips) if clip.address),
    ]
    start_s, end_s = min(span.start_s for span in spans), max(span.end_s for span in spans)
    shown = (_moment.stream_id == stored.stream.id) & (_moment.end_s >= start_s)
    shown &= _moment.start_s <= (time.time() if stored.open else end_s)
    while await store.database.write(embeddings.delete_some, shown & embeddings.ORDINARY):
        pass
    await store.write(_erase_keeping_shared_clips, incident_id)
    return 1


def _erase_keeping_shared_clips(connection: Connection, incident_id: str) -> None:
    """Incidents of the same span share one file, which retention knows under the first one's id."""
    stored = incidents.get(connection, incident_id, lock=True)
    others = select(_row.body).where(_row.stream_id == stored.stream.id, _row.id != incident_id)
    nearest = others.order_by(func.abs(_row.stored_s - stored.stored_s)).limit(_NEIGHBOURS)
    files = schema.evidence.c
    for other in map(pb.StoredIncident.FromString, connection.scalars(nearest).all()):
        needed = files.address.in_([clip.address for clip in (other.clip, *other.later_clips)])
        handing_on = update(schema.evidence).where(needed, files.incident_id == incident_id)
        connection.execute(handing_on.values(incident_id=other.incident.id))
    _erase_incident(connection, stored)


def _erase_incident(connection: Connection, stored: pb.StoredIncident) -> None:
    incident_id = stored.incident.id
    insert_new(connection, schema.erased, incident_id=incident_id, erased_s=time.time())
    connection.execute(delete(schema.incidents).where(_row.id == incident_id))
    for table in (schema.moments, schema.pending_reviews):
        connection.execute(delete(table).where(table.c.incident_id == incident_id))
    while embeddings.delete_some(connection, _moment.incident_id == incident_id):
        pass
    left = pb.StoredIncident(stream=stored.stream, incident=pb.Incident(id=incident_id))
    notice = pb.StoredIncidentUpdate(change=pb.IncidentUpdate.CHANGE_ERASED, incident=left)
    log.overwrite(connection, notice)
    log.append(connection, log.new_update(stored.stream, incident=notice))


def _stop_and_forget(connection: Connection, request: pb.EraseRequest) -> Sequence[int]:
    """The streams' ids. A recording stops being analysed, and a camera starts afresh."""
    by_id = select(schema.streams.c.id).where(schema.streams.c.id == request.stream_id)
    stream_ids = {*connection.scalars(by_id if request.HasField("stream_id") else ids_named(request.stream))}
    for name in cameras.listed(connection):
        if name == request.stream or camera_stream(name).id == request.stream_id:
            stream_ids.add(camera_stream(name).id)
            cameras.start_afresh(connection, name)
    if not stream_ids:
        raise NotFoundError("nothing is stored of that camera or recording")
    for stream_id in stream_ids:
        recordings.cancel(connection, stream_id)
        for table in (schema.recordings, schema.memories):
            connection.execute(delete(table).where(table.c.stream_id == stream_id))
    return [*stream_ids]


async def _erase_history(store: Store, stream_id: int) -> int:
    count = 0
    while erased := await store.write(_erase_some_incidents, stream_id):
        count += erased
    while await store.database.write(embeddings.delete_some, _moment.stream_id == stream_id):
        pass
    while await store.database.write(delete_some, schema.decisions, schema.decisions.c.stream_id == stream_id):
        pass
    return count


def _erase_some_incidents(connection: Connection, stream_id: int) -> int:
    query = select(_row.body).where(_row.stream_id == stream_id).limit(_INCIDENTS_A_BATCH)
    bodies = connection.scalars(query.with_for_update()).all()
    for body in bodies:
        _erase_incident(connection, pb.StoredIncident.FromString(body))
    return len(bodies)
