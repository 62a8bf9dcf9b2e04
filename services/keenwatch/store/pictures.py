"""A camera's latest picture, passed through the store only while another Coordinator asks for it."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, select, update

from keenwatch.store.database import now, upsert
from keenwatch.store.schema import cameras, pictures
from keenwatch_client.v1 import keenwatch_pb2 as pb

_row = pictures.c
_WANTED_S = 15
_RENEW_AFTER_S = 5


def want(connection: Connection, camera: str) -> bool:
    """Whether there is such a camera."""
    if connection.scalar(select(cameras.c.name).where(cameras.c.name == camera)) is None:
        return False
    connection.execute(delete(pictures).where(_row.wanted_s < now(connection) - _WANTED_S))  # Nobody kept them fresh.
    upsert(connection, pictures, camera=camera, wanted_s=now(connection))
    return True


def wanted(connection: Connection) -> list[str]:
    return list(connection.scalars(select(_row.camera).where(_row.wanted_s >= now(connection) - _WANTED_S)))


def give(connection: Connection, by_camera: Mapping[str, pb.Snapshot]) -> None:
    for camera, picture in sorted(by_camera.items()):
        connection.execute(update(pictures).where(_row.camera == camera).values(body=picture.SerializeToString()))


def given(connection: Connection, camera: str) -> pb.Snapshot | None:
    """None until the owner has answered, and again once it is time to `want` it anew."""
    is_recent = _row.wanted_s >= now(connection) - _RENEW_AFTER_S
    body = connection.scalar(select(_row.body).where(_row.camera == camera, is_recent))
    return None if body is None else pb.Snapshot.FromString(body)
