"""The updates that an alert target has refused for good. Each is kept for as long as the log keeps it."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from keenwatch.core.limits import MAX_PAGE
from keenwatch.store.database import upsert
from keenwatch.store.schema import set_aside, updates
from keenwatch_client.v1 import keenwatch_pb2 as pb

_row = set_aside.c


def add(connection: Connection, target: str, cursor: int, reason: str) -> None:
    upsert(connection, set_aside, target=target, cursor=cursor, reason=reason, queued=False)


def remove(connection: Connection, target: str, cursor: int) -> None:
    connection.execute(delete(set_aside).where(_row.target == target, _row.cursor == cursor))


def listed(connection: Connection, targets: Collection[str]) -> list[pb.SetAside]:
    return _oldest(connection, _row.target.in_(targets), MAX_PAGE)


def next_queued(connection: Connection, target: str) -> pb.Update | None:
    found = _oldest(connection, (_row.target == target) & _row.queued, 1)
    return found[0].update if found else None


def queue(connection: Connection, targets: Collection[str]) -> int:
    return connection.execute(update(set_aside).where(_row.target.in_(targets)).values(queued=True)).rowcount


def discard(connection: Connection, targets: Collection[str]) -> int:
    return connection.execute(delete(set_aside).where(_row.target.in_(targets))).rowcount


def summaries(connection: Connection) -> dict[str, tuple[int, str]]:
    """For each target: how many there are, and the reason for the newest."""
    counted = select(_row.target, func.count().label("total"), func.max(_row.cursor).label("newest"))
    each = counted.group_by(_row.target).subquery()
    query = select(_row.target, each.c.total, _row.reason).join(
        each, (_row.target == each.c.target) & (_row.cursor == each.c.newest)
    )
    return {row.target: (row.total, row.reason) for row in connection.execute(query)}


def _oldest(connection: Connection, condition: ColumnElement[bool], limit: int) -> list[pb.SetAside]:
    query = select(set_aside, updates.c.body).join(updates, updates.c.cursor == _row.cursor).where(condition)
    return [
        pb.SetAside(target=row.target, update=pb.Update.FromString(row.body), reason=row.reason, queued=row.queued)
        for row in connection.execute(query.order_by(_row.cursor, _row.target).limit(limit))
    ]
