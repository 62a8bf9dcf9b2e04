"""The cameras to watch, their states, and what has been learned about each."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, delete, func, select, update

from keenwatch.core.errors import ExistsError, LimitError, NotFoundError
from keenwatch.core.marks import Arrays
from keenwatch.store import decisions, log, memories
from keenwatch.store.database import insert_new, upsert
from keenwatch.store.schema import baselines, cameras, pictures
from keenwatch.store.streams import camera_stream
from keenwatch_client.v1 import keenwatch_pb2 as pb

CONNECTING = "connecting"


@dataclass(frozen=True)
class StoredCamera:
    url: str = field(repr=False)
    """With its credentials."""
    public: pb.Camera
    """All but its `url`."""
    revision: str


def listed(connection: Connection) -> dict[str, StoredCamera]:
    found = {}
    for row in connection.execute(select(cameras).order_by(cameras.c.name)):
        options = pb.StreamOptions.FromString(row.options)
        public = pb.Camera(name=row.name, options=options, state=row.state, detail=row.detail, since_s=row.since_s)
        found[row.name] = StoredCamera(row.url, public, row.revision)
    return found


def with_latest(connection: Connection) -> list[StoredCamera]:
    found = list(listed(connection).values())
    for camera in found:
        if latest := decisions.latest(connection, camera_stream(camera.public.name)):
            camera.public.latest.CopyFrom(latest)
    return found


def add(connection: Connection, name: str, url: str, options: pb.StreamOptions, limit: int) -> StoredCamera:
    state = {"state": pb.Camera.STATE_CONNECTING, "detail": CONNECTING}
    row = {"name": name, "url": url, "options": options.SerializeToString(), "since_s": time.time()}
    log.lock(connection)  # Keeps the count true.
    if not insert_new(connection, cameras, **row, **state, revision=uuid.uuid4().hex):
        raise ExistsError(f"there is already a camera named {name}")
    if connection.execute(select(func.count()).select_from(cameras)).scalar_one() > limit:
        raise LimitError(f"the server is at its limit of {limit} cameras")
    return listed(connection)[name]


def change(connection: Connection, name: str, url: str | None, options: pb.StreamOptions | None) -> StoredCamera:
    if (before := listed(connection).get(name)) is None:
        raise NotFoundError(f"there is no camera named {name}")
    if options is not None and options != before.public.options:
        _set(connection, name, options=options.SerializeToString(), revision=uuid.uuid4().hex)
    if url not in (None, before.url):
        _set(connection, name, url=url, revision=uuid.uuid4().hex)
        _forget_scene(connection, name)  # It may show another scene.
    return listed(connection)[name]


def remove(connection: Connection, name: str) -> None:
    if not connection.execute(delete(cameras).where(cameras.c.name == name)).rowcount:
        raise NotFoundError(f"there is no camera named {name}")
    _forget_scene(connection, name)
    connection.execute(delete(pictures).where(pictures.c.camera == name))
    log.append(connection, log.new_update(camera_stream(name), camera={"state": pb.Camera.STATE_REMOVED}))


def follow_config(connection: Connection, urls: Mapping[str, str]) -> None:
    """Apply what has changed in the config file since it was last read. Other changes made since then stand."""
    log.lock(connection)  # Coordinators that start together take turns.
    before = {row.name: row.configured_url for row in connection.execute(select(cameras))}
    for name, url in before.items():
        if url is not None and name not in urls:
            remove(connection, name)
    for name, url in urls.items():
        if name not in before:
            add(connection, name, url, pb.StreamOptions(), limit=len(before) + len(urls))
        elif before[name] != url:
            change(connection, name, url, None)
        _set(connection, name, configured_url=url)


def set_state(connection: Connection, entry: pb.Update, time_s: float) -> None:
    """Only a new state is logged: a new reason for being offline is not worth an alert, and nor is connecting."""
    name, now = entry.stream.name, entry.camera
    before = connection.scalar(select(cameras.c.state).where(cameras.c.name == name).with_for_update())
    if before is None or log.has(connection, entry):
        return
    _set(connection, name, detail=now.detail)
    is_connecting = now.state == pb.Camera.STATE_CONNECTING
    if before != now.state and not (is_connecting and before == pb.Camera.STATE_OFFLINE):  # Offline until it works.
        _set(connection, name, state=now.state, since_s=time_s)
        if not is_connecting:
            log.append(connection, entry)


def learned(connection: Connection, name: str, model: str) -> dict[str, Any]:
    query = select(baselines.c.learned).where(baselines.c.camera == name, baselines.c.model == model)
    return connection.scalar(query) or {}


def save_learned(
    connection: Connection, name: str, url: str, model: str, values: dict[str, Any], memory: Arrays
) -> None:
    if connection.scalar(select(cameras.c.url).where(cameras.c.name == name)) == url:
        upsert(connection, baselines, camera=name, model=model, learned=values)
        memories.save(connection, camera_stream(name).id, memory)


def _forget_scene(connection: Connection, name: str) -> None:
    connection.execute(delete(baselines).where(baselines.c.camera == name))
    memories.forget(connection, camera_stream(name).id)


def _set(connection: Connection, name: str, **values: Any) -> None:
    connection.execute(update(cameras).where(cameras.c.name == name).values(values))
