"""Streams get their ids without the database, so that analysis can start while it is away."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, Select, select

from keenwatch.core.errors import InputError
from keenwatch.core.limits import TOKEN_BYTES
from keenwatch.store.database import insert_all, storable
from keenwatch.store.schema import streams
from keenwatch_client.v1 import keenwatch_pb2 as pb


def camera_stream(name: str) -> pb.Stream:
    """Stored rows hold this id, so how it is made must never change."""
    return pb.Stream(id=_id_of(name.encode()), name=name, origin=pb.Stream.ORIGIN_CAMERA)


def call_stream(name: str, origin: "pb.Stream.Origin.ValueType") -> pb.Stream:
    return pb.Stream(id=secrets.randbits(63), name=name, origin=origin)


def resumable_stream(name: str, token: bytes) -> pb.Stream:
    """The same on every Coordinator. The first byte, which is in no camera's name, keeps the two kinds apart."""
    if len(token) not in TOKEN_BYTES:
        raise InputError(f"a stream's token is {TOKEN_BYTES[0]} to {TOKEN_BYTES[-1]} random bytes")
    return pb.Stream(
        id=_id_of(bytes([0, len(token)]) + token + name.encode()), name=name, origin=pb.Stream.ORIGIN_PUSHED
    )


def _id_of(key: bytes) -> int:
    return int.from_bytes(hashlib.sha256(key).digest()[:8]) >> 1


def remember(connection: Connection, seen: Iterable[pb.Stream]) -> None:
    rows = {stream.id: {"id": stream.id, "name": storable(stream.name), "origin": stream.origin} for stream in seen}
    insert_all(connection, streams, list(rows.values()))


def names(connection: Connection, origin: "pb.Stream.Origin.ValueType", most: int) -> Sequence[str]:
    query = select(streams.c.name).where(streams.c.origin == origin).distinct().order_by(streams.c.name)
    return connection.scalars(query.limit(most)).all()


def ids_named(name: str) -> Select[int]:
    return select(streams.c.id).where(streams.c.name == storable(name))
