"""Delete the oldest of what is past its age or size, in small transactions so that other writes get their turn."""

import time
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, false, func, select, tuple_

from keenwatch.config.settings import Retention
from keenwatch.store import log
from keenwatch.store.schema import decisions, evidence, incidents, leases, memories, moments, streams
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb

_BATCH = 2000
_DAY_S = 86_400
_ENDED_CALLS = select(streams.c.id).where(
    streams.c.origin == pb.Stream.ORIGIN_PUSHED, ~exists().where(leases.c.stream_id == streams.c.id)
)


async def sweep(store: Store, policy: Retention, readers: Collection[str]) -> None:
    """`readers` are the alert targets, whose undelivered updates are kept whatever their age."""
    database, now_s = store.database, time.time()
    old_s, recent_s = now_s - policy.incident_days * _DAY_S, now_s - policy.decision_days * _DAY_S
    # Files go first, since that needs no room on a full disk.
    while addresses := await database.read(_surplus_evidence, old_s, policy.max_evidence_bytes):
        await store.evidence.delete(addresses)
        await database.write(_delete_some, evidence, evidence.c.address.in_(addresses))
    surplus_s = await database.read(_newest_surplus_decision_s, policy.max_decisions)
    expired = [
        (decisions, decisions.c.stored_s <= max(recent_s, surplus_s)),
        (incidents, (incidents.c.stored_s < old_s) & (incidents.c.open == false())),
        (moments, (moments.c.stored_s < recent_s) & moments.c.marked_s.is_(None)),
        (moments, ~exists().where(incidents.c.id == moments.c.incident_id)),
        (memories, memories.c.stored_s < recent_s),
        (memories, memories.c.stream_id.in_(_ENDED_CALLS)),
        (streams, ~_has_rows(decisions) & ~_has_rows(incidents)),
    ]
    for table, condition in expired:
        while await database.write(_delete_some, table, condition):
            pass
    while await database.write(log.expire, old_s, readers, _BATCH):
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


def _delete_some(connection: Connection, table: Table, condition: ColumnElement[Any]) -> int:
    keys = select(*table.primary_key).where(condition).limit(_BATCH).correlate(None)
    return connection.execute(delete(table).where(tuple_(*table.primary_key).in_(keys))).rowcount
