"""A camera's latest picture, passed through the store only while another Coordinator asks for it."""

from sqlalchemy import Connection, delete, select, update

from keenwatch.store.database import now, upsert
from keenwatch.store.schema import pictures
from keenwatch_client.v1 import keenwatch_pb2 as pb

_row = pictures.c
_WANTED_S = 15


def want(connection: Connection, camera: str) -> None:
    connection.execute(delete(pictures).where(_row.wanted_s < now(connection) - _WANTED_S))  # Nobody kept them fresh.
    upsert(connection, pictures, camera=camera, wanted_s=now(connection))


def wanted(connection: Connection) -> list[str]:
    return list(connection.scalars(select(_row.camera).where(_row.wanted_s >= now(connection) - _WANTED_S)))


def give(connection: Connection, camera: str, picture: pb.Snapshot) -> None:
    connection.execute(update(pictures).where(_row.camera == camera).values(body=picture.SerializeToString()))


def given(connection: Connection, camera: str) -> pb.Snapshot | None:
    body = connection.scalar(select(_row.body).where(_row.camera == camera))
    return None if body is None else pb.Snapshot.FromString(body)
