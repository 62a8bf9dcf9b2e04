"""Collect one stream's events into tables."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from keenwatch_client.v1 import keenwatch_pb2 as pb

if TYPE_CHECKING:
    import polars as pl

_BOX_FIELDS = ("time_s", "x1", "y1", "x2", "y2", "confidence")
_FINDING = pa.struct(
    [("start_s", pa.float64()), ("end_s", pa.float64()), ("tags", pa.list_(pa.string())), ("description", pa.string())]
)
INCIDENT_SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("stream", pa.string()),
        *[(name, pa.float64()) for name in ("start_s", "end_s", "opened_s", "peak")],
        ("verdict", pa.string()),
        ("rule", pa.string()),
        ("tags", pa.list_(pa.string())),
        ("description", pa.string()),
        ("boxes", pa.list_(pa.struct([(name, pa.float64()) for name in _BOX_FIELDS]))),
        ("kind", pa.string()),
        ("findings", pa.list_(_FINDING)),
    ]
)


def enum_word(message: Any, field: str) -> str:
    """An enum field's value as a plain word: STATUS_SCORED is "scored"."""
    name: str = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number[getattr(message, field)].name
    return name.partition("_")[2].lower()


def has_score(decision: pb.Decision) -> bool:
    return decision.status not in (pb.Decision.STATUS_DROPPED, pb.Decision.STATUS_GAP)


def incident_row(incident: pb.Incident, stream: str) -> dict[str, Any]:
    return {
        **{name: getattr(incident, name) for name in ("id", "start_s", "end_s", "opened_s", "peak")},
        "stream": stream,
        "verdict": enum_word(incident, "verdict"),
        "rule": incident.rule or None,
        "tags": list(incident.tags),
        "description": incident.description,
        "boxes": [{name: getattr(box, name) for name in _BOX_FIELDS} for box in incident.boxes],
        "kind": incident.kind or incident.rule or None,
        "findings": [
            {"start_s": each.start_s, "end_s": each.end_s, "tags": list(each.tags), "description": each.description}
            for each in incident.findings
        ],
    }


class Results:
    def __init__(self, events: Iterable[pb.Event] = ()) -> None:
        self.stream = ""
        self.decisions: list[pb.Decision] = []
        self.health: list[pb.Health] = []
        self.moments: list[pb.Moment] = []
        self.summary: pb.Summary | None = None
        self._incidents: dict[str, pb.Incident] = {}
        for event in events:
            self.add(event)

    def add(self, event: pb.Event) -> None:
        self.stream = event.stream
        match event.WhichOneof("kind"):
            case "decision":
                self.decisions.append(event.decision)
            case "incident_update":
                self._incidents[event.incident_update.incident.id] = event.incident_update.incident
            case "health":
                self.health.append(event.health)
            case "moment":
                self.moments.append(event.moment)
            case "summary":
                self.summary = event.summary

    @property
    def incidents(self) -> list[pb.Incident]:
        """Each incident once, as it last stood, in order of time."""
        return sorted(self._incidents.values(), key=lambda incident: (incident.start_s, incident.rule))

    def decisions_arrow(self, propositions: Iterable[str] = ()) -> pa.Table:
        """A row for each decision, with a column for each of `propositions` and for any other margin seen."""
        rows = self.decisions
        names = dict.fromkeys([*propositions, *sorted({name for row in rows for name in row.margins})])
        refined = list(self.summary.refined_scores) if self.summary else []
        numbers: dict[str, list[Any]] = {
            "start_s": [row.start_s for row in rows],
            "end_s": [row.end_s for row in rows],
            **{name: [row.margins.get(name) for row in rows] for name in names},
            "score": [row.score if has_score(row) else None for row in rows],
            "probability": [row.probability if has_score(row) else None for row in rows],
            "refined_score": [refined[index] if refined and has_score(row) else None for index, row in enumerate(rows)],
        }
        columns = {
            "stream": pa.array([self.stream] * len(rows), pa.string()),
            **{name: pa.array(values, pa.float64()) for name, values in numbers.items()},
            "status": pa.array([enum_word(row, "status") for row in rows], pa.string()),
        }
        if any(row.changed_by_mark for row in rows):
            columns["changed_by_mark"] = pa.array([row.changed_by_mark for row in rows])
        if any(row.caption for row in rows):
            columns["caption"] = pa.array([row.caption for row in rows])
        return pa.table(columns)

    def incidents_arrow(self) -> pa.Table:
        return pa.Table.from_pylist([incident_row(each, self.stream) for each in self.incidents], INCIDENT_SCHEMA)

    def decisions_polars(self) -> "pl.DataFrame":
        return _to_polars(self.decisions_arrow())

    def incidents_polars(self) -> "pl.DataFrame":
        return _to_polars(self.incidents_arrow())


def _to_polars(table: pa.Table) -> "pl.DataFrame":
    import polars as pl  # Slow to import, and many callers never need it.

    return pl.DataFrame(table)
