"""Decide which video is kept of a stream's incidents, and cut each clip once its last picture is in."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from keenwatch.config.settings import Clips
from keenwatch.coordinator.evidence_writer import EvidenceWriter
from keenwatch.core.incident import Stretch
from keenwatch.core.stream_state import StreamState
from keenwatch.core.threads import in_thread
from keenwatch.store.incidents import ClipPart
from keenwatch.store.leases import Lease
from keenwatch.video.clips import FileStills, StillBuffer
from keenwatch_client.v1 import keenwatch_pb2 as pb

_LATE_S = 30  # How far decisions may run behind the picture before a long clip loses its start.
_FILE_PATIENCE_S = 30


class _Cut(NamedTuple):
    incident_id: str
    start_s: float
    end_s: float


class ClipCutter:
    def __init__(self, evidence_writer: EvidenceWriter, settings: Clips, stream: pb.Stream, lease: Lease) -> None:
        self._evidence_writer, self._settings, self._stream, self._lease = evidence_writer, settings, stream, lease
        self._first: dict[str, _Cut] = {}
        """Each incident's first clip, until it is cut."""
        self._later: list[_Cut] = []
        """Those of findings that the first clip does not reach."""
        self._adopted: set[str] = set()
        self._file: FileStills | None = None
        self.still_buffer = StillBuffer(settings.fps, settings.max_s + _LATE_S)
        self.saving: set[asyncio.Task[None]] = set()
        """Clips that are on their way to the store."""

    def read_from(self, file: FileStills) -> None:
        """A live stream fills the buffer as it comes. A file is read again, only where a clip needs it."""
        self._file = file

    def adopt(self, state: StreamState) -> None:
        for incident in state.incidents:
            self._adopted.add(incident.id)
            if (cut := self._longest(incident.id, incident.episode.start_s)).end_s > state.decided_s:
                self._first[incident.id] = cut

    async def open(self, incident: pb.Incident) -> None:
        self._first[incident.id] = self._longest(incident.id, incident.start_s)
        await self._read_until(min(incident.end_s, self._first[incident.id].end_s))

    def close(self, incident: pb.Incident) -> None:
        if cut := self._first.get(incident.id):
            self._first[incident.id] = cut._replace(end_s=min(incident.end_s + self._settings.after_s, cut.end_s))

    def keep(self, incident_id: str, opening_s: float, stretch: Stretch) -> None:
        """Sees to it that some clip shows a stretch that is being reviewed."""
        if stretch.start_s > opening_s and stretch.end_s > self._longest(incident_id, opening_s).end_s:
            cut = self._longest(incident_id, stretch.start_s)
            self._later.append(cut._replace(end_s=min(stretch.end_s + self._settings.after_s, cut.end_s)))

    def save_so_far(self, incident_ids: Collection[str]) -> None:
        """Something to look at now, which also outlives a crash."""
        self._save((cut for cut in self._first.values() if cut.incident_id in incident_ids), "start")

    async def advance(self, now_s: float) -> None:
        await self._read_until(now_s)
        if self._cut_ended_by(now_s) and self._file:  # A file can wait, so its clips do not pile up in memory.
            await asyncio.wait(self.saving, timeout=_FILE_PATIENCE_S)

    def stop(self, going_on: Collection[str] = ()) -> None:
        """Cuts all that is left. The first clips of incidents that are `going_on` are for the next owner to finish."""
        self.save_so_far(going_on)
        self._first = {key: cut for key, cut in self._first.items() if key not in going_on}
        self._cut_ended_by(math.inf)

    async def _read_until(self, now_s: float) -> None:
        if (file := self._file) and (cuts := [*self._first.values(), *self._later]):
            start_s, end_s = min(cut.start_s for cut in cuts), min(now_s, max(cut.end_s for cut in cuts))
            await in_thread(lambda: file.fill(self.still_buffer, start_s, end_s))

    def _longest(self, incident_id: str, event_s: float) -> _Cut:
        start_s = event_s - self._settings.before_s
        return _Cut(incident_id, start_s, start_s + self._settings.max_s)

    def _cut_ended_by(self, now_s: float) -> bool:
        first = [self._first.pop(key) for key, cut in list(self._first.items()) if cut.end_s <= now_s]
        later = [cut for cut in self._later if cut.end_s <= now_s]
        self._later = [cut for cut in self._later if cut.end_s > now_s]
        self._save(first, "whole")
        self._save(later, "later")
        return bool(first or later)

    def _save(self, cuts: Iterable[_Cut], part: ClipPart) -> None:
        """Incidents that span the same time, as those of several rules often do, share one file."""
        alike = defaultdict(list)
        for incident_id, start_s, end_s in cuts:
            alike[start_s, end_s, part != "later" and incident_id in self._adopted].append(incident_id)
        for (start_s, end_s, joined), incident_ids in alike.items():
            stills = self.still_buffer.between(start_s, end_s)
            task = self._evidence_writer.save_clip(self._stream, self._lease, incident_ids, stills, part, joined=joined)
            self.saving.add(task)
            task.add_done_callback(self.saving.discard)
