"""The Coordinators that share the store. Each stays a member by its heartbeat."""

from sqlalchemy import Connection, delete, select

from keenwatch.store import leases
from keenwatch.store.database import insert_all, now
from keenwatch.store.schema import members
from keenwatch_client.v1 import keenwatch_pb2 as pb

_row = members.c


def beat(connection: Connection, member: str, lease_s: float, status: pb.GetStatusResponse, report: bytes) -> None:
    expires_s = connection.execute(select(now(connection))).scalar_one() + lease_s
    row = {"id": member, "expires_s": expires_s, "status": status.SerializeToString(), "report": report}
    insert_all(connection, members, [row], replace=True)


def leave(connection: Connection, member: str) -> None:
    connection.execute(delete(members).where(_row.id == member))
    leases.release_all(connection, member)


def living(connection: Connection, for_s: float = 0) -> list[str]:
    """Those with more than `for_s` of their lease left."""
    return list(connection.scalars(select(_row.id).where(_row.expires_s > now(connection) + for_s)))


def any_expired(connection: Connection) -> bool:
    return connection.scalar(select(_row.id).where(_row.expires_s <= now(connection)).limit(1)) is not None


def expel_expired(connection: Connection) -> None:
    expelling = delete(members).where(_row.expires_s <= now(connection)).returning(_row.id, _row.expires_s)
    for member, expired_s in connection.execute(expelling).all():
        leases.revoke(connection, member, expired_s)


def reports(connection: Connection) -> dict[str, bytes]:
    query = select(_row.id, _row.report).where(_row.expires_s > now(connection))
    return {row.id: row.report for row in connection.execute(query)}


def parts_of_others(connection: Connection, member: str) -> list[pb.Part]:
    """As of their last heartbeats."""
    query = select(_row.status).where(_row.expires_s > now(connection), _row.id != member)
    return [part for status in connection.scalars(query) for part in pb.GetStatusResponse.FromString(status).parts]
