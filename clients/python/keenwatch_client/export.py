"""Write what a server has stored as Parquet, a row group at a time. Each function returns the number of rows."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from keenwatch_client.results import INCIDENT_SCHEMA, enum_word, has_score
from keenwatch_client.updates import stored_incident_row
from keenwatch_client.v1 import keenwatch_pb2 as pb

_GROUP_ROWS = 50_000
_ORIGIN = [("origin", pa.string()), ("stream_id", pa.string())]
_CLIP = pa.struct([("address", pa.string()), ("start_s", pa.float64()), ("end_s", pa.float64())])
_DECISIONS = pa.schema(
    [
        ("stream", pa.string()),
        *_ORIGIN,
        *[(name, pa.float64()) for name in ("start_s", "end_s", "score", "probability")],
        ("status", pa.string()),
        ("margins", pa.map_(pa.string(), pa.float64())),  # Not a column each: rules come and go.
        ("caption", pa.string()),
        ("changed_by_mark", pa.bool_()),
    ]
)
_INCIDENTS = pa.schema(
    [
        *INCIDENT_SCHEMA,
        *_ORIGIN,
        ("stored_s", pa.float64()),
        ("open", pa.bool_()),
        *[(name, pa.bool_()) for name in ("interrupted", "false_alarm", "real")],
        ("snapshots", pa.list_(pa.struct([("time_s", pa.float64()), ("address", pa.string())]))),
        ("clip", _CLIP),
        ("later_clips", pa.list_(_CLIP)),
    ]
)


def write_decisions(decisions: Iterable[pb.StoredDecision], path: Path) -> int:
    return _write(map(_decision_row, decisions), _DECISIONS, path)


def write_incidents(incidents: Iterable[pb.StoredIncident], path: Path) -> int:
    return _write(map(stored_incident_row, incidents), _INCIDENTS, path)


def _decision_row(stored: pb.StoredDecision) -> dict[str, Any]:
    decision = stored.decision
    return {
        "stream": stored.stream.name,
        "origin": enum_word(stored.stream, "origin"),
        "stream_id": str(stored.stream.id),
        "start_s": decision.start_s,
        "end_s": decision.end_s,
        **({"score": decision.score, "probability": decision.probability} if has_score(decision) else {}),
        "status": enum_word(decision, "status"),
        "margins": sorted(decision.margins.items()),
        "caption": decision.caption or None,
        "changed_by_mark": decision.changed_by_mark,
    }


def _write(rows: Iterator[dict[str, Any]], schema: pa.Schema, path: Path) -> int:
    count, unfinished = 0, path.with_suffix(".unfinished")  # A broken export must not pass for a whole one.
    with pq.ParquetWriter(unfinished, schema) as writer:
        while group := list(islice(rows, _GROUP_ROWS)):
            writer.write_table(pa.Table.from_pylist(group, schema))
            count += len(group)
    unfinished.replace(path)
    return count
