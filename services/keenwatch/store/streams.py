"""Streams get their ids without the database, so that analysis can start while it is away."""

import hashlib
import secrets

from sqlalchemy import Connection, Select, select

from keenwatch.store.database import insert_new, storable
from keenwatch.store.schema import streams
from keenwatch_client.v1 import keenwatch_pb2 as pb


def camera_stream(name: str) -> pb.Stream:
    """Stored rows hold this id, so how it is made must never change."""
    digest = hashlib.sha256(name.encode()).digest()
    return pb.Stream(id=int.from_bytes(digest[:8]) >> 1, name=name, origin=pb.Stream.ORIGIN_CAMERA)


def call_stream(name: str, origin: "pb.Stream.Origin.ValueType") -> pb.Stream:
    return pb.Stream(id=secrets.randbits(63), name=name, origin=origin)


def remember(connection: Connection, stream: pb.Stream) -> None:
    insert_new(connection, streams, id=stream.id, name=storable(stream.name), origin=stream.origin)


def ids_named(name: str) -> Select[int]:
    return select(streams.c.id).where(streams.c.name == storable(name))
