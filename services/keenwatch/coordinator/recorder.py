"""Turn one run of the pipeline into stored decisions, incidents and evidence."""

import asyncio
import copy
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from keenwatch.analysis.sink import Step
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.settings import Clips
from keenwatch.coordinator.evidence_writer import EvidenceWriter
from keenwatch.core.incident import Still
from keenwatch.core.stream_state import StreamState
from keenwatch.core.telemetry import metrics, tracing
from keenwatch.core.threads import each_in_thread, in_thread
from keenwatch.store import incidents, log
from keenwatch.store.journal import Journal
from keenwatch.store.leases import Lease
from keenwatch.store.writes import Write
from keenwatch.video.clips import StillBuffer
from keenwatch.video.reader import VideoFile
from keenwatch_client.v1 import keenwatch_pb2 as pb

_Change = pb.IncidentUpdate
_LATE_S = 30  # How far decisions may run behind the picture before a long clip loses its start.
_CLIP_PATIENCE_S = 30


class Recorder:
    def __init__(
        self, journal: Journal, evidence_writer: EvidenceWriter, clips: Clips, stream: pb.Stream, lease: Lease
    ) -> None:
        self._journal, self._evidence_writer, self._clips = journal, evidence_writer, clips
        self.stream, self.lease = stream, lease
        self._is_live = stream.origin != pb.Stream.ORIGIN_RECORDING
        self.open: set[str] = set()
        """Incidents, by id."""
        self._adopted: set[str] = set()
        self._uncut: dict[str, tuple[float, float]] = {}
        """The span of each whole clip that is yet to be cut, by incident."""
        self.still_buffer = StillBuffer(clips.fps, clips.max_s + _LATE_S)
        self.saving: set[asyncio.Task[None]] = set()
        """Clips that are on their way to the store."""

    def adopt(self, state: StreamState) -> None:
        for incident in state.incidents:
            self.open.add(incident.id)
            self._adopted.add(incident.id)
            if (span := self._longest_clip(incident.episode.start_s))[
                1
            ] > state.decided_s:  # Otherwise it has been cut.
                self._uncut[incident.id] = span

    def suspend(self) -> None:
        """Ends the run and leaves its incidents open, for another run to adopt."""
        for incident_id in self.open & self._uncut.keys():
            self._save_clip(incident_id, self.still_buffer.between(*self._uncut.pop(incident_id)), whole=False)
        self._cut_live(math.inf)

    def close(self) -> None:
        """Ends the run, and whatever it has left open."""
        for incident_id in self.open:
            self._journal.submit(incidents.interrupt, incident_id, lease=self.lease)
        self._cut_live(math.inf)

    async def record(self, step: Step) -> list[str]:
        """For each event, the id of its entry in the log, if it has one."""
        await self._journal.room()
        self.lease.check()
        if not step.events:
            return []
        entries = [await self._entry_for(event) for event in step.events]
        with tracing.continued(step.events[0].cause.traceparent):
            self._journal.put(
                Write(
                    self.lease,
                    [partial(incidents.record, entry=entry, incident=kept) for entry, kept in filter(None, entries)],
                    [(self.stream, event.decision) for event in step.events if event.HasField("decision")],
                    step.state,
                )
            )
            for event in step.events:
                self._follow(event)
        return [entry[0].id if entry else "" for entry in entries]

    async def cut_from_file(self, spec: StreamSpec, path: Path) -> None:
        """A recording's clips, in one more pass over it: its incidents may be known only at its end."""
        if self._uncut:
            with await in_thread(lambda: VideoFile(path)) as video:
                async for incident_id, stills in each_in_thread(self._read_clips(spec, video)):
                    await asyncio.wait([self._save_clip(incident_id, stills, whole=True)], timeout=_CLIP_PATIENCE_S)

    async def _entry_for(self, event: pb.Event) -> tuple[pb.Update, pb.Incident] | None:
        if not event.HasField("incident_update"):
            return None
        change, incident = event.incident_update.change, copy.copy(event.incident_update.incident)
        if change == _Change.CHANGE_OPENED and not incident.snapshots:
            for still in self.still_buffer.between(incident.end_s, incident.end_s):
                incident.snapshots.add(time_s=still.time_s, jpeg=still.jpeg)
        with tracing.continued(event.cause.traceparent):
            await self._evidence_writer.save_snapshots(incident)
        return log.new_update(self.stream, incident={"change": change}, cause=event.cause), incident

    def _follow(self, event: pb.Event) -> None:
        metrics.count(event, is_live=self._is_live)
        change, incident = event.incident_update.change, event.incident_update.incident
        if event.HasField("decision"):
            self._cut_live(event.decision.end_s)
        elif change == _Change.CHANGE_OPENED:
            self.open.add(incident.id)
            self._uncut[incident.id] = self._longest_clip(incident.start_s)
            if self._is_live:  # Something to look at now, which also outlives a crash.
                self._save_clip(incident.id, self.still_buffer.between(*self._uncut[incident.id]), whole=False)
        elif change == _Change.CHANGE_CLOSED:
            self.open.discard(incident.id)
            if span := self._uncut.get(incident.id):
                self._uncut[incident.id] = (span[0], min(incident.end_s + self._clips.after_s, span[1]))

    def _longest_clip(self, opening_s: float) -> tuple[float, float]:
        start_s = opening_s - self._clips.before_s
        return start_s, start_s + self._clips.max_s

    def _save_clip(self, incident_id: str, stills: list[Still], *, whole: bool) -> asyncio.Task[None]:
        joined = incident_id in self._adopted
        task = self._evidence_writer.save_clip(self.stream, self.lease, incident_id, stills, whole=whole, joined=joined)
        self.saving.add(task)
        task.add_done_callback(self.saving.discard)
        return task

    def _cut_live(self, now_s: float) -> None:
        for incident_id, stills in self._clips_ended_by(now_s) if self._is_live else ():
            self._save_clip(incident_id, stills, whole=True)

    def _read_clips(self, spec: StreamSpec, video: VideoFile) -> Iterator[tuple[str, list[Still]]]:
        for frame in video:
            yield from self._clips_ended_by(frame.time_s)
            if not self._uncut:
                return
            shown_until_s = frame.time_s + frame.duration_s
            if self.still_buffer.wants(frame.time_s) and any(
                start_s < shown_until_s for start_s, _ in self._uncut.values()
            ):
                self.still_buffer.add(frame.time_s, spec.render(frame))
        yield from self._clips_ended_by(math.inf)

    def _clips_ended_by(self, now_s: float) -> list[tuple[str, list[Still]]]:
        ended = [incident_id for incident_id, (_, end_s) in self._uncut.items() if end_s <= now_s]
        return [(incident_id, self.still_buffer.between(*self._uncut.pop(incident_id))) for incident_id in ended]
