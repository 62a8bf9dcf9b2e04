"""Delete the oldest of what is past its age or size, in small transactions so that other writes get their turn."""

import math
import time
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, and_, delete, exists, false, func, select, tuple_

from keenwatch.config.settings import Retention, Search
from keenwatch.store import embeddings, log, schema
from keenwatch.store.evidence import unwanted
from keenwatch.store.schema import (
    decisions,
    erased,
    evidence,
    incidents,
    leases,
    memories,
    moments,
    recordings,
    streams,
)
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb

_BATCH = 2000
_DAY_S = 86_400
_ENDED_CALLS = select(streams.c.id).where(
    streams.c.origin == pb.Stream.ORIGIN_PUSHED, ~exists().where(leases.c.stream_id == streams.c.id)
)


async def sweep(store: Store, policy: Retention, search: Search, readers: Collection[str]) -> None:
    """`readers` are the alert targets, whose undelivered updates are kept whatever their age."""
    database, now_s = store.database, time.time()
    old_s, recent_s = now_s - policy.incident_days * _DAY_S, now_s - policy.decision_days * _DAY_S
    await store.delete_evidence(unwanted)
    await store.delete_evidence(_surplus_evidence, old_s, policy.max_evidence_bytes)
    surplus_s = await database.read(_newest_surplus_decision_s, policy.max_decisions)
    expired = [
        (decisions, decisions.c.stored_s <= max(recent_s, surplus_s)),
        (incidents, (incidents.c.stored_s < old_s) & (incidents.c.open == false())),
        (moments, (moments.c.stored_s < recent_s) & moments.c.marked_s.is_(None)),
        (moments, ~exists().where(incidents.c.id == moments.c.incident_id)),
        (memories, memories.c.stored_s < recent_s),
        (memories, memories.c.stream_id.in_(_ENDED_CALLS)),
        (recordings, recordings.c.stored_s < old_s),
        (erased, erased.c.erased_s < old_s),
        (streams, and_(*(~_has_rows(table) for table in (decisions, incidents, recordings, schema.embeddings)))),
    ]
    for table, condition in expired:
        while await database.write(delete_some, table, condition):
            pass
    await _sweep_embeddings(store, search)
    while await database.write(log.expire, old_s, readers, _BATCH):
        pass


async def _sweep_embeddings(store: Store, search: Search) -> None:
    """An incident's are kept for as long as it has pictures of its own."""
    row, surplus_s = schema.embeddings.c, await store.database.read(embeddings.newest_surplus_s, search.max_bytes)
    oldest_s = max(time.time() - search.days * _DAY_S, surplus_s) if search.days else math.inf
    has_pictures = exists().where(evidence.c.incident_id == row.incident_id)
    for expired in (embeddings.ORDINARY & (row.time_s <= oldest_s), (row.incident_id > "") & ~has_pictures):
        while await store.database.write(embeddings.delete_some, expired):
            pass


def _has_rows(table: Table) -> ColumnElement[bool]:
    return exists().where(table.c.stream_id == streams.c.id)


def _surplus_evidence(connection: Connection, old_s: float, max_bytes: int) -> Sequence[str]:
    row = evidence.c
    with_newer = func.sum(row.bytes).over(order_by=(row.stored_s.desc(), row.address)).label("with_newer")
    files = select(row.address, row.stored_s, with_newer).subquery()
    surplus = (files.c.stored_s < old_s) | (files.c.with_newer > max_bytes)
    return connection.scalars(select(files.c.address).where(surplus).limit(_BATCH)).all()


def _newest_surplus_decision_s(connection: Connection, kept: int) -> float:
    stored_s = decisions.c.stored_s
    return connection.scalar(select(stored_s).order_by(stored_s.desc()).offset(kept).limit(1)) or 0.0


def delete_some(connection: Connection, table: Table, condition: ColumnElement[Any]) -> int:
    keys = select(*table.primary_key).where(condition).limit(_BATCH).correlate(None)
    return connection.execute(delete(table).where(tuple_(*table.primary_key).in_(keys))).rowcount
