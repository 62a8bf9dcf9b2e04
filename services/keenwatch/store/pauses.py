"""Each camera's latest pause of its notifications. Its times are kept, since a backlog is read after it has ended."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from keenwatch.store.database import storable
from keenwatch.store.schema import cameras

_row = cameras.c


class Pause(NamedTuple):
    start_s: float
    end_s: float | None
    """None while it lasts."""

    def covers(self, time_s: float) -> bool:
        return self.start_s <= time_s and (self.end_s is None or time_s < self.end_s)


def latest(connection: Connection) -> dict[str, Pause]:
    query = select(_row.name, _row.paused_s, _row.resumed_s).where(_row.paused_s.is_not(None))
    return {name: Pause(start_s, end_s) for name, start_s, end_s in connection.execute(query)}


def paused(connection: Connection) -> set[str]:
    return {name for name, pause in latest(connection).items() if pause.end_s is None}


def switch(connection: Connection, camera: str, pause: bool) -> None:
    """It does nothing for an unknown camera, or one that is already so."""
    if pause != (camera in paused(connection)):
        times = {"paused_s": time.time(), "resumed_s": None} if pause else {"resumed_s": time.time()}
        connection.execute(update(cameras).where(_row.name == storable(camera)).values(times))
