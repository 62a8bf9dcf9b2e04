"""What each notify target remembers. It is stored together with the target's place in the log."""

from sqlalchemy import Connection, select

from keenwatch.store import log
from keenwatch.store.database import upsert
from keenwatch.store.schema import outboxes


def load(connection: Connection, target: str) -> tuple[int, bytes | None]:
    state = connection.scalar(select(outboxes.c.state).where(outboxes.c.target == target))
    return log.place(connection, target), state


def save(connection: Connection, target: str, cursor: int, state: bytes) -> None:
    log.move(connection, target, cursor)
    upsert(connection, outboxes, target=target, state=state)
