"""Each live stream's state after its last stored decision."""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, select

from keenwatch.core.stream_state import StreamState
from keenwatch.store.database import insert_all
from keenwatch.store.schema import checkpoints

_JSON = TypeAdapter(StreamState)
_STORED_APART = {"decided_s", "incidents", "health"}  # The other tables have these, and may be further on.


def save_all(connection: Connection, by_stream: Mapping[int, StreamState]) -> None:
    rows = [
        {"stream_id": key, "state": _JSON.dump_json(state, exclude=_STORED_APART)} for key, state in by_stream.items()
    ]
    insert_all(connection, checkpoints, rows, replace=True)


def load(connection: Connection, stream_id: int) -> StreamState | None:
    state = connection.scalar(select(checkpoints.c.state).where(checkpoints.c.stream_id == stream_id))
    try:
        return _JSON.validate_json(state) if state else None
    except ValidationError:  # Another release wrote it. The stream starts afresh.
        return None
