"""Every review that is still owed. One whose session cannot do it is free for any Coordinator to do late."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, delete, exists, false, or_, select, true, update

from keenwatch.core.incident import Stretch
from keenwatch.store.database import now, upsert
from keenwatch.store.schema import incidents, members, pending_reviews

_row = pending_reviews.c


@dataclass(frozen=True)
class PendingReview:
    incident_id: str
    stretch: Stretch
    camera: str
    """The stream's settings at the time, as JSON."""
    attempts: int = 0


def promise(connection: Connection, review: PendingReview) -> None:
    """As an incident opens. This review is done only if the incident closes with no other asked for."""
    _save(connection, review, member=None, is_promise=True)


def ask(connection: Connection, review: PendingReview, member: str | None) -> None:
    """`member` is the Coordinator whose session is doing it, if any is."""
    connection.execute(delete(pending_reviews).where(_row.incident_id == review.incident_id, _row.is_promise == true()))
    _save(connection, review, member=member, is_promise=False)


def release(connection: Connection, member: str, incident_ids: Collection[str]) -> None:
    held = (_row.member == member) & _row.incident_id.in_(incident_ids)
    connection.execute(update(pending_reviews).where(held).values(member=None))


def settle(connection: Connection, incident_id: str, moment_s: float) -> None:
    """That moment of the incident has been reviewed, or never can be."""
    covered = (_row.moment_s == moment_s) | (_row.is_promise == true())
    connection.execute(delete(pending_reviews).where(_row.incident_id == incident_id, covered))


def put_off(connection: Connection, review: PendingReview, wait_s: float) -> None:
    which = (_row.incident_id == review.incident_id) & (_row.moment_s == review.stretch.moment_s)
    later = {"due_s": now(connection) + wait_s, "attempts": review.attempts + 1}
    connection.execute(update(pending_reviews).where(which).values(later))


def make_all_due(connection: Connection) -> None:
    """What they were waiting for is back."""
    connection.execute(update(pending_reviews).where(_row.due_s > now(connection)).values(due_s=now(connection)))


def next_due(connection: Connection) -> PendingReview | None:
    is_free = or_(_row.member.is_(None), _row.member.not_in(select(members.c.id)))
    is_open = exists().where(incidents.c.id == _row.incident_id, incidents.c.open == true())
    query = select(pending_reviews).where(
        is_free, (_row.is_promise == false()) | ~is_open, _row.due_s <= now(connection)
    )
    row = connection.execute(query.order_by(_row.due_s).limit(1)).first()
    if row is None:
        return None
    return PendingReview(row.incident_id, Stretch(row.start_s, row.end_s, row.moment_s), row.camera, row.attempts)


def is_owed(connection: Connection, incident_id: str) -> bool:
    return bool(connection.scalar(select(exists().where(_row.incident_id == incident_id))))


def _save(connection: Connection, review: PendingReview, *, member: str | None, is_promise: bool) -> None:
    upsert(
        connection,
        pending_reviews,
        incident_id=review.incident_id,
        **review.stretch._asdict(),
        camera=review.camera,
        member=member,
        is_promise=is_promise,
        due_s=now(connection),
        attempts=0,
    )
