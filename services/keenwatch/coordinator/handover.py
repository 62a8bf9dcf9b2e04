"""Read what a stream's last owner left, and what its client has missed."""

import math
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from keenwatch.analysis.messages import incident_of
from keenwatch.core.errors import StoreError
from keenwatch.core.findings import findings_of, write_findings
from keenwatch.core.limits import MAX_PAGE
from keenwatch.core.stream_state import StreamState
from keenwatch.store import checkpoints, decisions, incidents, log, memories
from keenwatch.store.leases import Lease
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb

_Change = pb.IncidentUpdate
_HEARD_BY_CALLERS = (_Change.CHANGE_OPENED, _Change.CHANGE_REVIEWED, _Change.CHANGE_CLOSED)


async def inherit(store: Store, stream: pb.Stream, lease: Lease, basis: str) -> StreamState:
    """The lease has been taken. Incidents that cannot go on under `basis` are closed."""
    await store.journal.flush()
    lease.check()
    checkpoint, still_open, decided_s = await store.database.read(_left, stream)
    memory = await store.database.read(memories.load, stream.id)
    if checkpoint and checkpoint.basis == basis:
        opened = tuple([incident_of(await _with_pictures(store, stored)) for stored in still_open])
        lease.checkpoint = replace(checkpoint, decided_s=decided_s, incidents=opened, memory=memory)
        return lease.checkpoint
    if still_open:
        store.journal.submit(incidents.interrupt_stream, stream.id, lease=lease)
        await store.journal.flush()
    return StreamState(decided_s=decided_s, memory=memory)


async def missed(store: Store, stream: pb.Stream, resume: pb.Resume) -> AsyncIterator[pb.AnalyzeFramesResponse]:
    """What was stored after the last that the client received."""
    since_s = resume.decided_s if resume.HasField("decided_s") else None
    request = pb.ListDecisionsRequest(stream_id=stream.id, since_s=since_s, page_size=MAX_PAGE)
    while True:
        page = await store.database.read(decisions.listed, request)
        for stored in page.decisions:
            yield pb.AnalyzeFramesResponse(event=pb.Event(stream=stream.name, decision=stored.decision))
        if not page.next_page_token:
            break
        request.page_token = page.next_page_token
    cursor = await store.database.read(log.cursor_of, resume.update_id)
    for entry in await store.database.read(log.of_stream, stream.id, cursor):
        if (change := entry.incident.change) in _HEARD_BY_CALLERS:
            update = _Change(
                change=change, incident=_as_announced(await _with_pictures(store, entry.incident.incident))
            )
            event = pb.Event(stream=stream.name, incident_update=update, cause=entry.cause)
            yield pb.AnalyzeFramesResponse(event=event, update_id=entry.id)


def _left(connection: Connection, stream: pb.Stream) -> tuple[StreamState | None, list[pb.StoredIncident], float]:
    last = decisions.latest(connection, stream)
    still_open = incidents.still_open(connection, stream.id)
    return checkpoints.load(connection, stream.id), still_open, last.end_s if last else -math.inf


async def _with_pictures(store: Store, stored: pb.StoredIncident) -> pb.Incident:
    with suppress(StoreError):
        await store.load_snapshots(stored)
    return stored.incident


def _as_announced(incident: pb.Incident) -> pb.Incident:
    """A session's own incident has snapshots only from its reviews, and has their bytes in place of addresses."""
    write_findings(incident, findings_of(incident))
    for snapshot in incident.snapshots:
        snapshot.ClearField("address")
    return incident
