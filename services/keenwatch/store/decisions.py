"""Every stream's decisions. A camera's rows tile its time: what was not scored is there as dropped or as a gap."""

import time
from collections.abc import Sequence
from ctypes import c_int64, c_uint64
from typing import Any

from sqlalchemy import Connection, select

from keenwatch.store import log
from keenwatch.store.database import insert_all, storable
from keenwatch.store.paging import page
from keenwatch.store.schema import decisions, streams
from keenwatch.store.streams import ids_named, remember
from keenwatch_client.results import has_score
from keenwatch_client.v1 import keenwatch_pb2 as pb


def add(connection: Connection, stream: pb.Stream, decision: pb.Decision) -> None:
    add_all(connection, [(stream, decision)])


def add_all(connection: Connection, made: Sequence[tuple[pb.Stream, pb.Decision]]) -> None:
    remember(connection, (stream for stream, _ in made))
    insert_all(connection, decisions, [_row(stream, decision) for stream, decision in made])


def add_gap(connection: Connection, entry: pb.Update) -> None:
    """Fills the time between the stream's last decision and `entry.gap.end_s`, if there is any."""
    gap, last = entry.gap, latest(connection, entry.stream)
    if last is not None and last.end_s < gap.end_s:
        gap.start_s = last.end_s
        add(connection, entry.stream, pb.Decision(start_s=gap.start_s, end_s=gap.end_s, status=pb.Decision.STATUS_GAP))
        log.append(connection, entry)


def latest(connection: Connection, stream: pb.Stream) -> pb.Decision | None:
    query = select(decisions).where(decisions.c.stream_id == stream.id).order_by(decisions.c.start_s.desc()).limit(1)
    return next(map(_decision, connection.execute(query)), None)


def listed(connection: Connection, request: pb.ListDecisionsRequest) -> pb.ListDecisionsResponse:
    query = select(decisions, streams.c.name, streams.c.origin).join(streams, streams.c.id == decisions.c.stream_id)
    if request.stream:
        query = query.where(decisions.c.stream_id.in_(connection.scalars(ids_named(request.stream)).all()))
    if request.stream_id:
        query = query.where(decisions.c.stream_id == request.stream_id)
    key = (decisions.c.stream_id, decisions.c.start_s)
    rows, token = page(connection, query, request, key, decisions.c.start_s, descending=False)
    response = pb.ListDecisionsResponse(next_page_token=token)
    for row in rows:
        stream = pb.Stream(id=row.stream_id, name=row.name, origin=row.origin)
        response.decisions.add(stream=stream, decision=_decision(row))
    return response


def _row(stream: pb.Stream, decision: pb.Decision) -> dict[str, Any]:
    return {
        "stream_id": stream.id,
        "start_s": decision.start_s,
        "end_s": decision.end_s,
        "stored_s": time.time(),
        "status": decision.status,
        "score": decision.score if has_score(decision) else None,
        "probability": decision.probability if has_score(decision) else None,
        "margins": dict(decision.margins),
        "sequence": c_int64(decision.sequence).value,
        "caption": storable(decision.caption),
        "changed_by_mark": decision.changed_by_mark,
    }


def _decision(row: Any) -> pb.Decision:
    fields = ("start_s", "end_s", "status", "score", "probability", "margins", "caption", "changed_by_mark")
    return pb.Decision(sequence=c_uint64(row.sequence).value, **{name: getattr(row, name) for name in fields})
