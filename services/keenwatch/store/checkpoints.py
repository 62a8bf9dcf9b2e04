"""Each live stream's state after its last stored decision."""

from collections.abc import Mapping

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, select

from keenwatch.core.methods.calibration import Learned
from keenwatch.core.methods.see import SeeState
from keenwatch.core.stream_state import ChannelState, Place, RuleState, StreamState
from keenwatch.store.database import insert_all
from keenwatch.store.schema import checkpoints


class _Checkpoint(BaseModel):
    """What no other table has of a `StreamState`."""

    basis: str
    place: Place | None
    see: SeeState
    learned: Mapping[str, Learned]
    channels: Mapping[str, ChannelState]
    rules: Mapping[str, RuleState] = {}


def save_all(connection: Connection, by_stream: Mapping[int, StreamState]) -> None:
    rows = [
        {"stream_id": stream_id, "state": _Checkpoint.model_validate(vars(state)).model_dump_json().encode()}
        for stream_id, state in by_stream.items()
    ]
    insert_all(connection, checkpoints, rows, replace=True)


def load(connection: Connection, stream_id: int) -> StreamState | None:
    state = connection.scalar(select(checkpoints.c.state).where(checkpoints.c.stream_id == stream_id))
    try:
        return StreamState(**dict(_Checkpoint.model_validate_json(state))) if state else None
    except ValidationError:  # Another release wrote it. The stream starts afresh.
        return None
