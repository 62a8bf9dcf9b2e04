"""The cameras to watch, their states, and what has been learned about each."""

import copy
import hashlib
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, delete, func, select, update

from keenwatch.config.camera_urls import without_login
from keenwatch.core.errors import ConflictError, ExistsError, LimitError, NotFoundError
from keenwatch.core.marks import Arrays
from keenwatch.store import decisions, log, memories
from keenwatch.store.database import insert_new, upsert
from keenwatch.store.schema import baselines, cameras, pictures
from keenwatch.store.streams import camera_stream
from keenwatch_client.v1 import keenwatch_pb2 as pb

CONNECTING = "connecting"
_LISTS = {"ignore": "ignored regions", "rules": "rules", "zones": "zones"}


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
        public = pb.Camera(name=row.name, options=pb.StreamOptions.FromString(row.options), added_s=row.added_s)
        public.state, public.detail, public.since_s = row.state, row.detail, row.since_s
        found[row.name] = StoredCamera(row.url, public, row.revision)
    return found


def with_latest(connection: Connection) -> list[StoredCamera]:
    found = list(listed(connection).values())
    for camera in found:
        latest = decisions.latest(connection, camera_stream(camera.public.name))
        if latest and latest.end_s > camera.public.added_s:
            camera.public.latest.CopyFrom(latest)
    return found


def revision_of(options: pb.StreamOptions) -> str:
    return hashlib.sha256(_stored(options)).hexdigest()[:16]


def _stored(options: pb.StreamOptions) -> bytes:
    plain = copy.copy(options)
    plain.ClearField("revision")
    return plain.SerializeToString(deterministic=True)


def add(connection: Connection, name: str, url: str, options: pb.StreamOptions, limit: int) -> StoredCamera:
    state = {"state": pb.Camera.STATE_CONNECTING, "detail": CONNECTING}
    row = {"name": name, "url": url, "options": _stored(options), "since_s": time.time(), "added_s": time.time()}
    log.lock(connection)  # Keeps the count true.
    if not insert_new(connection, cameras, **row, **state, revision=uuid.uuid4().hex):
        raise ExistsError(f"there is already a camera named {name}")
    if connection.execute(select(func.count()).select_from(cameras)).scalar_one() > limit:
        raise LimitError(f"the server is at its limit of {limit} cameras")
    return listed(connection)[name]


def change(
    connection: Connection, name: str, new_url: Callable[[str], str] | None, options: pb.StreamOptions | None
) -> StoredCamera:
    """`new_url` is given the stored one."""
    log.lock(connection)  # Changes take turns, so that each is checked against the last.
    if (before := listed(connection).get(name)) is None:
        raise NotFoundError(f"there is no camera named {name}")
    if options is not None and revision_of(options) != revision_of(before.public.options):
        _check_nothing_is_lost(before.public.options, options)
        _set(connection, name, options=_stored(options), revision=uuid.uuid4().hex)
    if new_url and (url := new_url(before.url)) != before.url:
        _set(connection, name, url=url, revision=uuid.uuid4().hex)
        if without_login(url) != without_login(before.url):  # It may show another scene.
            _forget_scene(connection, name)
    return listed(connection)[name]


def _check_nothing_is_lost(stored: pb.StreamOptions, given: pb.StreamOptions) -> None:
    if given.revision and given.revision != revision_of(stored):
        raise ConflictError("someone else has changed this camera since you read it; read it again, and then change it")
    for field_name, things in () if given.revision else _LISTS.items():
        if getattr(stored, field_name) and not getattr(given, field_name):
            raise ConflictError(f"that would remove the camera's {things}; start from the options that it has now")


def start_afresh(connection: Connection, name: str) -> None:
    """Its owner reconnects, with nothing learned."""
    _set(connection, name, revision=uuid.uuid4().hex)
    _forget_scene(connection, name)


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
            change(connection, name, lambda _: url, None)  # noqa: B023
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
