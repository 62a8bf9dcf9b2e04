"""Fenced leases. Each piece of work has one owner, and only the owner's writes are taken."""

import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, or_, select, update

from keenwatch.core.errors import LeaseError
from keenwatch.core.stream_state import StreamState
from keenwatch.store import incidents
from keenwatch.store.database import insert, now
from keenwatch.store.schema import checkpoints, leases, members

_row = leases.c
# The lock lasts until the commit, so a new owner starts only after the old one's last write.
_FENCES = (
    select(_row.fence).where(_row.name.in_(bindparam("names", expanding=True))).order_by(_row.name).with_for_update()
)


@dataclass(eq=False)
class Lease:
    name: str
    member: str
    stream_id: int | None = None
    attempt: int = 0
    fence: str = field(default_factory=lambda: uuid.uuid4().hex)
    is_lost: bool = False
    """Set by whoever finds out. The database refuses its writes even before that."""
    checkpoint: StreamState | None = None
    """The last one that the journal has stored."""

    def check(self) -> None:
        if self.is_lost:
            raise LeaseError("this Coordinator no longer owns the stream; call again")


class Holder(NamedTuple):
    member: str
    fence: str


def holders(connection: Connection, prefix: str) -> dict[str, Holder]:
    """By name, for the leases that are not free."""
    query = select(_row.name, _row.member, _row.fence).where(_row.name.startswith(prefix), _row.member.is_not(None))
    return {name: Holder(member, fence) for name, member, fence in connection.execute(query)}


def claim(connection: Connection, lease: Lease) -> bool:
    """Takes a lease that is free. One that is already this member's is a claim whose answer was lost."""
    return _take(connection, lease, or_(_row.member.is_(None), _row.member == lease.member))


def seize(connection: Connection, lease: Lease) -> None:
    """Takes a call's lease from whoever has it for an earlier attempt, since the client has left that one."""
    _take(connection, lease, _row.attempt < lease.attempt)


def release(connection: Connection, lease: Lease) -> None:
    """The fence stays until there is a new owner, so that a clip that is still being encoded can be attached."""
    _free(connection, (_row.name == lease.name) & (_row.fence == lease.fence), freed_s=now(connection))


def release_all(connection: Connection, member: str) -> None:
    _free(connection, _row.member == member, freed_s=now(connection))


def revoke(connection: Connection, member: str, expired_s: float) -> None:
    _free(connection, _row.member == member, freed_s=expired_s, fence=None)


def take_away(connection: Connection, stream_id: int) -> None:
    _free(connection, _row.stream_id == stream_id, freed_s=now(connection), fence=None)


def lost_among(connection: Connection, held: Collection[Lease]) -> set[Lease]:
    fences = set(connection.scalars(_FENCES, {"names": [lease.name for lease in held]})) if held else set()
    return {lease for lease in held if lease.fence not in fences}


def fenced(connection: Connection, lease: Lease, change: Callable[..., object], *arguments: Any) -> None:
    if lost_among(connection, [lease]):
        lease.is_lost = True
    lease.check()
    change(connection, *arguments)


def needs_tidying(connection: Connection, resume_s: float) -> bool:
    return connection.scalar(select(_row.name).where(_strays() | _given_up(connection, resume_s)).limit(1)) is not None


def tidy(connection: Connection, resume_s: float) -> None:
    """Ends each stream that nobody has resumed in time."""
    _free(connection, _strays(), freed_s=now(connection), fence=None)
    ended = connection.scalars(delete(leases).where(_given_up(connection, resume_s)).returning(_row.stream_id)).all()
    for stream_id in filter(None, ended):
        connection.execute(delete(checkpoints).where(checkpoints.c.stream_id == stream_id))
        incidents.interrupt_stream(connection, stream_id)


def _strays() -> ColumnElement[bool]:
    """Taken by a member that had been expelled, and that never came back."""
    return _row.member.is_not(None) & _row.member.not_in(select(members.c.id))


def _given_up(connection: Connection, resume_s: float) -> ColumnElement[bool]:
    return _row.member.is_(None) & (_row.freed_s < now(connection) - resume_s)


def _take(connection: Connection, lease: Lease, may_replace: ColumnElement[bool]) -> bool:
    owner = {"member": lease.member, "fence": lease.fence, "attempt": lease.attempt, "freed_s": None}
    statement = insert(connection.dialect.name, leases).values(name=lease.name, stream_id=lease.stream_id, **owner)
    taking = statement.on_conflict_do_update(index_elements=[_row.name], set_=owner, where=may_replace)
    return connection.execute(taking.returning(_row.name)).first() is not None


def _free(connection: Connection, which: ColumnElement[bool], **values: Any) -> None:
    connection.execute(update(leases).where(which).values(member=None, **values))
