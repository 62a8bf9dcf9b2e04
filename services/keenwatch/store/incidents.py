"""Incidents. Each change and its entry in the log are one transaction."""

import time
import uuid
from typing import Literal

from sqlalchemy import Connection, func, select, true

from keenwatch.core.errors import InputError, LimitError, NotFoundError
from keenwatch.core.findings import findings_of, write_findings
from keenwatch.core.incident import merged_findings
from keenwatch.core.limits import MAX_TEXT
from keenwatch.store import log, memories, words
from keenwatch.store.database import storable, upsert
from keenwatch.store.paging import page
from keenwatch.store.schema import decisions, erased, incidents
from keenwatch.store.streams import ids_named, remember
from keenwatch_client.v1 import keenwatch_pb2 as pb

ClipPart = Literal["start", "whole", "later"]
"""The start of an incident's first clip, the whole of it, or the clip of a finding that it does not reach."""

_Change = pb.IncidentUpdate
_VERDICTS = [
    pb.Incident.VERDICT_UNSPECIFIED,
    pb.Incident.VERDICT_UNREVIEWED,
    pb.Incident.VERDICT_DISMISSED,
    pb.Incident.VERDICT_DESCRIBED,
    pb.Incident.VERDICT_CONFIRMED,
]
"""A verdict only ever moves down this list."""


def new_entry(stream: pb.Stream, incident_id: str, change: "pb.IncidentUpdate.Change.ValueType") -> pb.Update:
    """A person and a session may both close an incident. It is one entry, whichever is first."""
    entry = log.new_update(stream, incident={"change": change})
    if change == _Change.CHANGE_CLOSED:
        entry.id = uuid.uuid5(uuid.NAMESPACE_OID, f"{incident_id} closed").hex
    return entry


def record(connection: Connection, entry: pb.Update, incident: pb.Incident) -> None:
    """Apply the change that `entry` names. `incident` is as the pipeline now has it."""
    if log.has(connection, entry):
        return
    stored = _find(connection, incident.id) or pb.StoredIncident(stream=entry.stream, stored_s=time.time(), open=True)
    if not stored.incident.id and is_erased(connection, incident.id):
        return
    if not stored.open and entry.incident.change == _Change.CHANGE_CLOSED:
        return  # A person has ended it, or its stream was abandoned a moment ago.
    if not stored.incident.id:
        stored.incident.CopyFrom(incident)
    _add_findings(stored.incident, incident)
    stored.incident.kind = incident.kind
    if stored.open:  # Otherwise a session that has yet to hear of its end may think it longer.
        stored.incident.end_s, stored.incident.peak = incident.end_s, incident.peak
    stored.open = stored.open and entry.incident.change != _Change.CHANGE_CLOSED
    remember(connection, [entry.stream])
    _save(connection, stored, entry)


def add_review(connection: Connection, entry: pb.Update, reviewed: pb.Incident) -> None:
    """From outside the incident's session, so only the findings and the verdict are taken."""
    if (stored := _find(connection, reviewed.id)) and not log.has(connection, entry):
        _add_findings(stored.incident, reviewed)
        _save(connection, stored, entry)


def attach_clip(connection: Connection, incident_id: str, clip: pb.Clip, part: ClipPart, entry: pb.Update) -> None:
    """The start of a clip is not announced, and never takes the place of a longer one."""
    if (stored := _find(connection, incident_id)) is None or log.has(connection, entry):
        return
    if part == "later":
        stored.later_clips.append(clip)
    elif part == "whole" or not stored.HasField("clip") or clip.end_s > stored.clip.end_s:
        stored.clip.CopyFrom(clip)
    _save(connection, stored, None if part == "start" else entry)


def clip_nearest(stored: pb.StoredIncident, time_s: float) -> pb.Clip:
    """Empty where the incident has none."""
    clips = [clip for clip in (*reversed(stored.later_clips), stored.clip) if clip.address] or [stored.clip]
    return min(clips, key=lambda clip: max(clip.start_s - time_s, time_s - clip.end_s, 0))


def mark(connection: Connection, incident_id: str, false_alarm: bool, real: bool = False) -> pb.StoredIncident:
    """With neither, the mark is taken back. A false alarm that is open ends here."""
    if false_alarm and real:
        raise InputError("an incident is either a false alarm or real")
    stored = get(connection, incident_id, lock=True)
    if (stored.false_alarm, stored.real) != (false_alarm, real):
        stored.false_alarm, stored.real = false_alarm, real
        memories.note_mark(connection, incident_id, is_marked=false_alarm or real)
        _save(connection, stored, log.new_update(stored.stream, incident={"change": _Change.CHANGE_MARKED}))
    if false_alarm and stored.open:
        _end(connection, stored)
    return stored


def interrupt(connection: Connection, incident_id: str) -> None:
    """Close an incident whose analysis has stopped."""
    if (stored := _find(connection, incident_id)) and stored.open:
        stored.interrupted = True
        _end(connection, stored)


def interrupt_stream(connection: Connection, stream_id: int) -> None:
    for stored in still_open(connection, stream_id):
        interrupt(connection, stored.incident.id)


def still_open(connection: Connection, stream_id: int | None = None) -> list[pb.StoredIncident]:
    query = select(incidents.c.body).where(incidents.c.open == true()).order_by(incidents.c.stored_s)
    if stream_id is not None:
        query = query.where(incidents.c.stream_id == stream_id)
    return [pb.StoredIncident.FromString(body) for body in connection.scalars(query)]


def of_stream(connection: Connection, stream_id: int, most: int) -> list[pb.StoredIncident]:
    query = select(incidents.c.body).where(incidents.c.stream_id == stream_id).order_by(incidents.c.stored_s)
    return [pb.StoredIncident.FromString(body) for body in connection.scalars(query.limit(most))]


def get(connection: Connection, incident_id: str, *, lock: bool = False) -> pb.StoredIncident:
    if (stored := _find(connection, incident_id, lock=lock)) is None:
        raise NotFoundError("there is no such incident")
    return stored


def is_erased(connection: Connection, incident_id: str) -> bool:
    return connection.scalar(select(erased.c.incident_id).where(erased.c.incident_id == incident_id)) is not None


def listed(connection: Connection, request: pb.ListIncidentsRequest) -> pb.ListIncidentsResponse:
    row = incidents.c
    query = select(row.body, row.stored_s, row.id)
    if request.stream:
        query = query.where(row.stream_id.in_(connection.scalars(ids_named(request.stream)).all()))
    if request.verdict:
        query = query.where(row.verdict == request.verdict)
    if request.open_only:
        query = query.where(row.open == true())
    if request.HasField("false_alarm"):
        # Most are not false alarms, and with `= false` SQLite would pick this index and scan them all.
        query = query.where(row.false_alarm == true() if request.false_alarm else row.false_alarm.is_not(true()))
    if request.HasField("real"):
        query = query.where(row.real == true() if request.real else row.real.is_not(true()))
    if len(request.text) > MAX_TEXT:
        raise LimitError(f"the search is past the limit of {MAX_TEXT} characters")
    query = query.where(*(row.words.contains(word, autoescape=True) for word in words.terms(storable(request.text))))
    rows, token = page(connection, query, request, (row.stored_s, row.id), row.stored_s, descending=True)
    found = [pb.StoredIncident.FromString(each.body) for each in rows]
    return pb.ListIncidentsResponse(incidents=found, next_page_token=token)


def _find(connection: Connection, incident_id: str, *, lock: bool = True) -> pb.StoredIncident | None:
    """The lock keeps a person's mark and the pipeline's update from overwriting each other."""
    query = select(incidents.c.body).where(incidents.c.id == storable(incident_id))
    body = connection.scalar(query.with_for_update() if lock else query)
    return None if body is None else pb.StoredIncident.FromString(body)


def _end(connection: Connection, stored: pb.StoredIncident) -> None:
    """It runs to the last alarming decision that was stored."""
    incident, row = stored.incident, decisions.c
    alarming = (row.stream_id == stored.stream.id, row.start_s >= incident.start_s, row.score > 0)
    end_s = connection.scalar(select(func.max(row.end_s)).where(*alarming))
    incident.end_s, stored.open = max(incident.end_s, end_s or incident.end_s), False
    _save(connection, stored, new_entry(stored.stream, incident.id, _Change.CHANGE_CLOSED))


def _add_findings(incident: pb.Incident, other: pb.Incident) -> None:
    """A session and a late review may each know findings that the other does not. Neither erases any."""
    incident.verdict = max(incident.verdict, other.verdict, key=_VERDICTS.index)
    findings, opening = merged_findings(findings_of(incident), findings_of(other)), list(incident.snapshots)
    write_findings(incident, findings)
    if not incident.snapshots:
        incident.snapshots.extend(opening)


def _save(connection: Connection, stored: pb.StoredIncident, entry: pb.Update | None) -> None:
    incident = stored.incident
    texts = [stored.stream.name, incident.rule, incident.kind, *incident.tags, incident.description]
    texts += [text for finding in incident.findings[:-1] for text in (*finding.tags, finding.description)]
    upsert(
        connection,
        incidents,
        id=incident.id,
        stream_id=stored.stream.id,
        stored_s=stored.stored_s,
        verdict=incident.verdict,
        open=stored.open,
        false_alarm=stored.false_alarm,
        real=stored.real,
        words=words.folded(storable(" ".join(texts))),
        embedded_by=None,
        body=stored.SerializeToString(),
    )
    if entry:
        entry.incident.incident.CopyFrom(stored)
        log.append(connection, entry)
