"""Turn one run of the pipeline into stored decisions, incidents and evidence."""

import asyncio
import copy
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from keenwatch.pipeline.job import Job
from keenwatch.pipeline.threads import each_in_thread, in_thread
from keenwatch.settings import Clips
from keenwatch.store import decisions, incidents, log
from keenwatch.store.archivist import Archivist
from keenwatch.store.journal import Journal
from keenwatch.telemetry import metrics, tracing
from keenwatch.video.clips import Reel, Still
from keenwatch.video.reader import VideoFile
from keenwatch_client.v1 import keenwatch_pb2 as pb

_Change = pb.IncidentUpdate
_LATE_S = 30  # How far decisions may run behind the picture before a long clip loses its start.
_CLIP_PATIENCE_S = 30


class Recorder:
    """Leaving its context closes whatever the run has left open."""

    def __init__(self, journal: Journal, archivist: Archivist, clips: Clips, stream: pb.Stream) -> None:
        self._journal, self._archivist, self._clips, self._stream = journal, archivist, clips, stream
        self._is_live = stream.origin != pb.Stream.ORIGIN_RECORDING
        self._open: set[str] = set()
        self._uncut: dict[str, tuple[float, float]] = {}
        """The span of each whole clip that is yet to be cut, by incident."""
        self.reel = Reel(clips.fps, clips.max_s + _LATE_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for incident_id in self._open:
            self._journal.submit(incidents.interrupt, incident_id)
        self._cut_live(math.inf)

    async def record(self, event: pb.Event) -> None:
        await self._journal.room()
        metrics.count(event, is_live=self._is_live)
        with tracing.continued(event.cause.traceparent):
            if event.HasField("decision"):
                self._journal.submit(decisions.add, self._stream, event.decision)
                self._cut_live(event.decision.end_s)
            elif event.HasField("incident_update"):
                await self._record_incident(event)

    async def cut_from_file(self, job: Job, path: Path) -> None:
        """A recording's clips, in one more pass over it: its incidents may be known only at its end."""
        if self._uncut:
            with await in_thread(lambda: VideoFile(path)) as video:
                async for incident_id, stills in each_in_thread(self._read_clips(job, video)):
                    saving = self._archivist.save_clip(self._stream, incident_id, stills, whole=True)
                    await asyncio.wait([saving], timeout=_CLIP_PATIENCE_S)

    async def _record_incident(self, event: pb.Event) -> None:
        change, incident = event.incident_update.change, copy.copy(event.incident_update.incident)
        opened = change == _Change.CHANGE_OPENED
        if opened and not incident.snapshots:
            for still in self.reel.between(incident.end_s, incident.end_s):
                incident.snapshots.add(time_s=still.time_s, jpeg=still.jpeg)
        await self._archivist.save_snapshots(incident)
        entry = log.new_update(self._stream, incident={"change": change}, cause=event.cause)
        self._journal.submit(incidents.record, entry, incident)
        start_s = incident.start_s - self._clips.before_s
        if opened:
            self._open.add(incident.id)
            self._uncut[incident.id] = (start_s, start_s + self._clips.max_s)
            if self._is_live:  # Something to look at now, which also outlives a crash.
                stills = self.reel.between(*self._uncut[incident.id])
                self._archivist.save_clip(self._stream, incident.id, stills, whole=False)
        elif change == _Change.CHANGE_CLOSED:
            self._open.discard(incident.id)
            if incident.id in self._uncut:
                end_s = min(incident.end_s + self._clips.after_s, self._uncut[incident.id][1])
                self._uncut[incident.id] = (start_s, end_s)

    def _cut_live(self, now_s: float) -> None:
        for incident_id, stills in self._clips_ended_by(now_s) if self._is_live else ():
            self._archivist.save_clip(self._stream, incident_id, stills, whole=True)

    def _read_clips(self, job: Job, video: VideoFile) -> Iterator[tuple[str, list[Still]]]:
        for frame in video:
            yield from self._clips_ended_by(frame.time_s)
            if not self._uncut:
                return
            shown_until_s = frame.time_s + frame.duration_s
            if self.reel.wants(frame.time_s) and any(start_s < shown_until_s for start_s, _ in self._uncut.values()):
                self.reel.add(frame.time_s, job.render(frame))
        yield from self._clips_ended_by(math.inf)

    def _clips_ended_by(self, now_s: float) -> list[tuple[str, list[Still]]]:
        ended = [incident_id for incident_id, (_, end_s) in self._uncut.items() if end_s <= now_s]
        return [(incident_id, self.reel.between(*self._uncut.pop(incident_id))) for incident_id in ended]
