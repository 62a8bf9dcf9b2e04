"""The ordered log of updates, and each reader's place in it."""

import time
import uuid
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from keenwatch.core.errors import CursorError
from keenwatch.store.database import insert_new, storable
from keenwatch.store.schema import cursors, set_aside, updates
from keenwatch_client.v1 import keenwatch_pb2 as pb

HEAD, _EXPIRED = "head", "expired"
_PAGE = 100


def new_update(stream: pb.Stream, **kind: Any) -> pb.Update:
    return pb.Update(id=uuid.uuid4().hex, stream=stream, **kind)


def has(connection: Connection, entry: pb.Update) -> bool:
    return bool(cursor_of(connection, entry.id))


def cursor_of(connection: Connection, update_id: str) -> int:
    """0 for an update that is not kept."""
    return connection.scalar(select(updates.c.cursor).where(updates.c.id == storable(update_id))) or 0


def append(connection: Connection, entry: pb.Update) -> None:
    if has(connection, entry):
        return
    # The head's row stays locked until the commit. With a sequence, a later cursor could become visible first.
    advance = update(cursors).where(cursors.c.name == HEAD).values(cursor=cursors.c.cursor + 1)
    entry.cursor, entry.time_s = connection.execute(advance.returning(cursors.c.cursor)).scalar_one(), time.time()
    row = {"cursor": entry.cursor, "id": entry.id, "stored_s": entry.time_s, "body": entry.SerializeToString()}
    about = {"stream_id": entry.stream.id, "incident_id": entry.incident.incident.incident.id or None}
    connection.execute(insert(updates), row | about)


def overwrite(connection: Connection, notice: pb.StoredIncidentUpdate) -> None:
    """Every update of its incident. They keep their places, so that no reader finds a hole."""
    query = select(updates.c.body).where(updates.c.incident_id == notice.incident.incident.id)
    for entry in map(pb.Update.FromString, connection.scalars(query).all()):
        entry.incident.CopyFrom(notice)
        connection.execute(update(updates).where(updates.c.cursor == entry.cursor), {"body": entry.SerializeToString()})


def after(connection: Connection, cursor: int) -> list[pb.Update]:
    """The next few updates. Cursor 0 is before the first one that is kept."""
    if cursor > (head := place(connection, HEAD)):
        raise CursorError(f"the cursor {cursor} is past the end of the log, which is {head}")
    query = select(updates.c.body).where(updates.c.cursor > cursor).order_by(updates.c.cursor).limit(_PAGE)
    entries = [pb.Update.FromString(body) for body in connection.scalars(query)]
    if 0 < cursor < head and (not entries or entries[0].cursor != cursor + 1):
        raise CursorError(f"updates after the cursor {cursor} have expired; 0 starts from the first that is kept")
    return entries


def of_stream(connection: Connection, stream_id: int, cursor: int) -> list[pb.Update]:
    """All of one stream's updates after the cursor."""
    query = select(updates.c.body).where(updates.c.stream_id == stream_id, updates.c.cursor > cursor)
    return [pb.Update.FromString(body) for body in connection.scalars(query.order_by(updates.c.cursor))]


def lock(connection: Connection) -> None:
    """Until the commit, nobody else appends."""
    connection.execute(select(cursors).where(cursors.c.name == HEAD).with_for_update())


def place(connection: Connection, name: str) -> int:
    return int(connection.execute(select(cursors.c.cursor).where(cursors.c.name == name)).scalar_one())


def places(connection: Connection) -> dict[str, int]:
    return {row.name: row.cursor for row in connection.execute(select(cursors))}


def move(connection: Connection, name: str, cursor: int) -> None:
    """Never back."""
    connection.execute(update(cursors).where(cursors.c.name == name, cursors.c.cursor < cursor).values(cursor=cursor))


def enrol(connection: Connection, readers: Collection[str]) -> None:
    """A new reader starts from now. One that is back after a time away goes on from where it was, if that is kept."""
    for name in readers:
        insert_new(connection, cursors, name=name, cursor=place(connection, HEAD))
        move(connection, name, place(connection, _EXPIRED))


def expire(connection: Connection, before_s: float, readers: Collection[str], limit: int) -> int:
    """Deletes from the start of the log, and never what one of `readers` has yet to get."""
    old = connection.scalar(select(func.max(updates.c.cursor)).where(updates.c.stored_s < before_s)) or 0
    expired = place(connection, _EXPIRED)
    last = min(old, expired + limit, *(place(connection, name) for name in readers))
    move(connection, _EXPIRED, last)
    connection.execute(delete(set_aside).where(set_aside.c.cursor <= last))
    return connection.execute(delete(updates).where(updates.c.cursor <= last)).rowcount
