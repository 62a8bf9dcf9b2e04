"""Turn one session's steps into stored decisions, incidents, owed reviews and evidence."""

import copy
import math
from collections.abc import Callable, Iterator
from functools import partial

from sqlalchemy import Connection

from keenwatch.analysis.sink import Step
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.settings import Settings
from keenwatch.coordinator.clip_cutter import ClipCutter
from keenwatch.coordinator.evidence_writer import EvidenceWriter
from keenwatch.core.incident import Stretch
from keenwatch.core.modes import Mode
from keenwatch.core.stream_state import StreamState
from keenwatch.core.telemetry import metrics, tracing
from keenwatch.store import incidents, memories, pending_reviews
from keenwatch.store.journal import Journal
from keenwatch.store.leases import Lease
from keenwatch.store.pending_reviews import PendingReview
from keenwatch.store.writes import Write
from keenwatch_client.v1 import keenwatch_pb2 as pb

_Change = pb.IncidentUpdate
_WRITES_IN_AN_OUTAGE = 20_000  # Moments are large, and past this the memory is kept for decisions and incidents.
_REVIEW_SETTINGS = {"site_prior", "context", "sensitivity", "rules", "zones"}


class Recorder:
    def __init__(
        self,
        journal: Journal,
        evidence_writer: EvidenceWriter,
        settings: Settings,
        spec: StreamSpec,
        stream: pb.Stream,
        lease: Lease,
    ) -> None:
        self._journal, self._evidence_writer, self._spec = journal, evidence_writer, spec
        self._after_s, self._keeps_moments = settings.clips.after_s, settings.search.days > 0
        self.stream, self.lease = stream, lease
        self.clips = ClipCutter(evidence_writer, settings.clips, stream, lease)
        self.open: set[str] = set()
        """Incidents, by id."""
        self._in_review: dict[str, set[Stretch]] = {}
        """What the session is yet to review, by incident."""
        self._addresses: dict[str, dict[float, str]] = {}
        """Of the snapshots that are saved, by incident and time. Each update of an incident brings them all again."""

    def adopt(self, state: StreamState) -> None:
        self.open |= {incident.id for incident in state.incidents}
        self.clips.adopt(state)

    def suspend(self) -> None:
        """Ends the run and leaves its incidents open, for another run to adopt."""
        self.clips.stop(going_on=self.open)
        self._release_reviews()

    def close(self) -> None:
        """Ends the run, and whatever it has left open."""
        for incident_id in self.open:
            self._journal.submit(incidents.interrupt, incident_id, lease=self.lease)
        self.clips.stop()
        self._release_reviews()

    async def record(self, step: Step) -> list[str]:
        """For each event, the id of its entry in the log, if it has one."""
        await self._journal.room()
        self.lease.check()
        if not (step.events or step.reviews):
            return []
        entries = [await self._entry_for(event) for event in step.events]
        changes = [partial(incidents.record, entry=entry, incident=kept) for entry, kept in filter(None, entries)]
        if self._spec.mode is not Mode.FILE:
            changes += [
                partial(memories.save_moments, incident_id=key, kept=kept) for key, kept in step.moments.items()
            ]
        made = [(self.stream, event.decision) for event in step.events if event.HasField("decision")]
        may_keep = self._keeps_moments and len(self._journal) < _WRITES_IN_AN_OUTAGE
        moments = [(self.stream, event.moment) for event in step.events if may_keep and event.HasField("moment")]
        with tracing.continued(step.events[0].cause.traceparent if step.events else ""):
            self._journal.put(Write(self.lease, [*changes, *self._owed_reviews(step)], made, step.state, moments))
            await self._follow(step)
        return [entry[0].id if entry else "" for entry in entries]

    async def _entry_for(self, event: pb.Event) -> tuple[pb.Update, pb.Incident] | None:
        if not event.HasField("incident_update"):
            return None
        change, incident = event.incident_update.change, copy.copy(event.incident_update.incident)
        if change == _Change.CHANGE_OPENED:
            await self.clips.open(incident)
            for still in self.clips.still_buffer.between(incident.end_s, incident.end_s):
                incident.snapshots.add(time_s=still.time_s, jpeg=still.jpeg)
        # The opening picture is the buffer's, and a review's at the same time is the one that its boxes fit.
        saved = {} if change == _Change.CHANGE_OPENED else self._addresses.setdefault(incident.id, {})
        with tracing.continued(event.cause.traceparent):
            await self._evidence_writer.save_snapshots(incident, saved)
        entry = incidents.new_entry(self.stream, incident.id, change)
        entry.cause.CopyFrom(event.cause)
        return entry, incident

    def _owed_reviews(self, step: Step) -> Iterator[Callable[[Connection], None]]:
        for incident in _changed(step, _Change.CHANGE_OPENED) if not self._spec.scores_only else ():
            opening = Stretch(incident.start_s, incident.end_s, incident.end_s)
            yield partial(pending_reviews.promise, review=self._pending(incident.id, opening))
        for review in step.reviews:
            if review.state == "done":
                yield partial(pending_reviews.settle, incident_id=review.incident_id, moment_s=review.stretch.moment_s)
            else:
                member = self.lease.member if review.state == "asked" else None
                yield partial(
                    pending_reviews.ask, review=self._pending(review.incident_id, review.stretch), member=member
                )

    def _pending(self, incident_id: str, stretch: Stretch) -> PendingReview:
        return PendingReview(incident_id, stretch, self._spec.camera.model_dump_json(include=_REVIEW_SETTINGS))

    async def _follow(self, step: Step) -> None:
        is_file, now_s = self._spec.mode is Mode.FILE, -math.inf
        opened = {incident.id for incident in _changed(step, _Change.CHANGE_OPENED)}
        self.open |= opened
        for event in step.events:
            metrics.count(event, is_live=not is_file)
            if event.HasField("decision"):
                now_s = event.decision.end_s
            elif event.HasField("summary"):
                now_s = math.inf
        for incident in _changed(step, _Change.CHANGE_CLOSED):
            self.open.discard(incident.id)
            self.clips.close(incident)
            now_s = max(now_s, incident.end_s + self._after_s) if is_file else now_s  # A file need not wait for it.
        for review in step.reviews:
            stretches = self._in_review.setdefault(review.incident_id, set())
            if review.state == "asked":
                stretches.add(review.stretch)
                self.clips.keep(review.incident_id, review.opening_s, review.stretch)
            else:
                stretches.discard(review.stretch)
        self._in_review = {key: stretches for key, stretches in self._in_review.items() if stretches}
        self._addresses = {
            key: saved for key, saved in self._addresses.items() if key in self.open or key in self._in_review
        }
        await self.clips.advance(now_s)
        self.clips.save_so_far(opened | {review.incident_id for review in step.reviews if review.state == "left"})

    def _release_reviews(self) -> None:
        if self._in_review:  # Not fenced: they must be freed even where the stream has gone to another owner.
            self._journal.submit(pending_reviews.release, self.lease.member, list(self._in_review))


def _changed(step: Step, change: "pb.IncidentUpdate.Change.ValueType") -> list[pb.Incident]:
    return [event.incident_update.incident for event in step.events if event.incident_update.change == change]
