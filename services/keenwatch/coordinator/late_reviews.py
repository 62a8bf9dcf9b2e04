"""Review, from their stored frames, the incidents whose own session failed at it, fell behind or ended."""

import asyncio
import logging
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress

from keenwatch.analysis.incidents.explanation import Explainer, spread
from keenwatch.analysis.service import Service
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.camera import Camera
from keenwatch.coordinator.evidence_writer import EvidenceWriter
from keenwatch.core.errors import NotFoundError, StoreError
from keenwatch.core.findings import write_findings
from keenwatch.core.incident import Finding, Stretch, Verdict
from keenwatch.core.modes import Mode
from keenwatch.core.telemetry.logs import log_failure
from keenwatch.core.telemetry.tracing import Traces
from keenwatch.stages.messages import NEARBY_S, Shot
from keenwatch.store import incidents, log, pending_reviews
from keenwatch.store.leases import Lease
from keenwatch.store.pending_reviews import PendingReview
from keenwatch.store.store import Store
from keenwatch.video.clips import Still, stills_of
from keenwatch.video.pictures import from_jpeg, resized_like
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_POLL_S = 1.0
_LONGEST_WAIT_S = 600
_ATTEMPTS_FOR_A_CLIP = 4  # Of 1, 2, 4 and 8 s. Then the nearest stored frame has to do.
_ATTEMPTS_FOR_ANY_FRAME = 16  # Over an hour, for an evidence folder that is full.
_NEAR_S = 2.0


class LateReviews:
    def __init__(self, service: Service, store: Store, evidence_writer: EvidenceWriter) -> None:
        self._service, self._store, self._evidence_writer = service, store, evidence_writer

    async def run(self, lease: Lease) -> None:
        """One at a time, and for as long as this Coordinator has the duty."""
        while True:
            with suppress(StoreError):
                while review := await self._store.database.read(pending_reviews.next_due):
                    if not await self._attempt(review, lease):
                        wait_s = min(2 ** min(review.attempts, 10), _LONGEST_WAIT_S)
                        await self._store.database.write(pending_reviews.put_off, review, wait_s)
                    await self._store.journal.flush()
                    lease.check()
            await asyncio.sleep(_POLL_S)

    async def _attempt(self, review: PendingReview, lease: Lease) -> bool:
        """Whether the review is settled."""
        stretch = review.stretch
        try:
            stored = await self._store.database.read(incidents.get, review.incident_id)
            stills = await self._stills(stored, stretch.moment_s)
            is_shown = any(abs(still.time_s - stretch.moment_s) <= _NEAR_S for still in stills)
            if not is_shown and review.attempts < (_ATTEMPTS_FOR_A_CLIP if stills else _ATTEMPTS_FOR_ANY_FRAME):
                return False
            if stills:
                with Traces(stored.stream.name).new("review"):
                    async with asyncio.timeout(self._service.profile.review.timeout_s):
                        finding, verdict = await self._find(stored, review, stills)
                await self._announce(stored, finding, verdict, lease)
        except NotFoundError:  # It is past its retention.
            pass
        except Exception as error:
            log_failure(logger, error, "A late review failed, and will be tried again")
            return False
        self._store.journal.submit(pending_reviews.settle, review.incident_id, stretch.moment_s, lease=lease)
        return True

    async def _stills(self, stored: pb.StoredIncident, moment_s: float) -> list[Still]:
        """Those of the clip nearest the moment, or else the snapshots."""
        clip = incidents.clip_nearest(stored, moment_s)
        if clip.address and (data := await self._store.evidence.read(clip.address)):
            return await asyncio.to_thread(stills_of, data, clip.start_s)
        snapshots = [(s.time_s, await self._store.evidence.read(s.address)) for s in stored.incident.snapshots]
        return sorted(Still(time_s, jpeg) for time_s, jpeg in snapshots if jpeg)

    async def _find(
        self, stored: pb.StoredIncident, review: PendingReview, stills: Sequence[Still]
    ) -> tuple[Finding, Verdict]:
        profile, camera = self._service.profile, Camera.model_validate_json(review.camera)
        explainer = Explainer(StreamSpec(stored.stream.name, Mode.FILE, profile, camera), self._service.stages)
        counts = (profile.review.tag_frames, profile.review.box_frames, profile.review.describe_frames)
        shots = await asyncio.to_thread(lambda: {count: _shots(stills, review.stretch, count) for count in set(counts)})
        located = profile.review.box_frames
        shots[located] = await explainer.with_objects(shots[located], stored.incident.rule)
        tags = await explainer.tags(shots[profile.review.tag_frames], rule=stored.incident.rule, alarmed=True)
        finding = Finding(review.stretch.start_s, review.stretch.end_s, tags)
        verdict: Verdict = "described"
        if stored.incident.verdict in (pb.Incident.VERDICT_UNREVIEWED, pb.Incident.VERDICT_DISMISSED):
            verdict = await explainer.reviewers_verdict(shots[profile.review.tag_frames], tags, stored.incident.rule)
        return finding if verdict == "dismissed" else await explainer.complete(finding, shots.__getitem__), verdict

    async def _announce(self, stored: pb.StoredIncident, finding: Finding, verdict: Verdict, lease: Lease) -> None:
        reviewed = pb.Incident(id=stored.incident.id, verdict=pb.Incident.Verdict.Value(f"VERDICT_{verdict.upper()}"))
        write_findings(reviewed, [finding])
        await self._evidence_writer.save_snapshots(reviewed, {})
        entry = log.new_update(stored.stream, incident={"change": pb.IncidentUpdate.CHANGE_REVIEWED})
        self._store.journal.submit(incidents.add_review, entry, reviewed, lease=lease)


def _shots(stills: Sequence[Still], stretch: Stretch, count: int) -> list[Shot]:
    times = [still.time_s for still in stills]

    def at(time_s: float) -> Still:
        return stills[max(0, bisect_right(times, time_s + 1e-3) - 1)]

    best, shots = at(stretch.moment_s), []
    for still in spread([s for s in stills if stretch.start_s < s.time_s <= stretch.end_s] or [best], count, best):
        picture = from_jpeg(still.jpeg)
        nearby = tuple(resized_like(from_jpeg(at(still.time_s - back_s).jpeg), picture) for back_s in NEARBY_S)
        shots.append(Shot(still.time_s, picture, nearby=nearby))
    return shots
