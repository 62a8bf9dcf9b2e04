"""Each live stream's state after its last stored decision."""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, select

from keenwatch.core.stream_state import Checkpoint
from keenwatch.store.database import insert_all
from keenwatch.store.schema import checkpoints

_JSON = TypeAdapter(Checkpoint)


def save_all(connection: Connection, by_stream: Mapping[int, Checkpoint]) -> None:
    rows = [{"stream_id": stream_id, "state": _JSON.dump_json(state)} for stream_id, state in by_stream.items()]
    insert_all(connection, checkpoints, rows, replace=True)


def load(connection: Connection, stream_id: int) -> Checkpoint | None:
    state = connection.scalar(select(checkpoints.c.state).where(checkpoints.c.stream_id == stream_id))
    try:
        return _JSON.validate_json(state) if state else None
    except ValidationError:  # Another release wrote it. The stream starts afresh.
        return None
