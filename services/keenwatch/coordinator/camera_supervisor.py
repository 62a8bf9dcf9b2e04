"""Watch one camera for ever: connect, score and record, and when that ends, wait and connect again."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import asdict
from functools import partial

from keenwatch.analysis.backlog import Backlog
from keenwatch.analysis.job import Job
from keenwatch.analysis.session import checked_windows, score_windows
from keenwatch.analysis.windows import Window
from keenwatch.config.settings import Settings
from keenwatch.coordinator.camera_state import Condition
from keenwatch.coordinator.evidence_writer import EvidenceWriter
from keenwatch.coordinator.feed import Feed
from keenwatch.coordinator.handover import inherit
from keenwatch.coordinator.recorder import Recorder
from keenwatch.core.errors import InputError
from keenwatch.core.methods.calibration import Learned
from keenwatch.core.retry import backoff
from keenwatch.core.stream_state import Inheritance
from keenwatch.store import cameras, decisions, incidents, log
from keenwatch.store.cameras import StoredCamera
from keenwatch.store.leases import Lease
from keenwatch.store.store import Store
from keenwatch.store.streams import camera_stream
from keenwatch.video.clips import StillBuffer
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_STEADY_S = 60.0  # A connection that lasts this long starts the back-off again.
_SAVE_EVERY_S = 60.0


class CameraSupervisor:
    def __init__(
        self,
        camera: StoredCamera,
        lease: Lease,
        new_job: Callable[[], Job],
        settings: Settings,
        store: Store,
        evidence_writer: EvidenceWriter,
    ) -> None:
        self.camera, self.lease, self._new_job, self._settings = camera, lease, new_job, settings
        self._store, self._evidence_writer = store, evidence_writer
        self._stream = camera_stream(camera.public.name)
        self._condition = Condition(store.journal, self._stream, lease)
        self._learned: dict[str, Learned] | None = None
        self._inherited: Inheritance | None = None
        """From the last owner or a failed analysis, until a connection gives a window to go on with."""
        self._saved_s = 0.0
        self._gap_reason = "the camera was not being watched"
        self._hands_over = True
        self.still_buffer: StillBuffer | None = None

    def end(self) -> None:
        """Call it before cancelling `run`, if no other supervisor is to go on with the open incidents."""
        self._hands_over = False

    async def run(self) -> None:
        try:
            await self._keep_connecting()
        finally:
            if not self._hands_over:
                self._store.journal.submit(incidents.interrupt_stream, self._stream.id, lease=self.lease)

    async def _keep_connecting(self) -> None:
        fresh_waits = partial(backoff, 0.5, self._settings.live.longest_retry_s)
        waits = fresh_waits()
        async with asyncio.TaskGroup() as connections:
            while True:
                started_s, scored = time.monotonic(), asyncio.Event()
                # The last connection's reviews may go on for a while, and the camera must not wait for them.
                connections.create_task(self._connection(scored))
                await scored.wait()
                if time.monotonic() - started_s > _STEADY_S:
                    waits = fresh_waits()
                await asyncio.sleep(next(waits))

    async def _connection(self, scored: asyncio.Event) -> None:
        """Each has a job of its own. After a lost connection only the baselines carry over."""
        try:
            job = self._new_job()
            job.learned = await self._load_learned(job)
            if self._inherited is None:
                self._inherited = await inherit(self._store, self._stream, self.lease, job.basis)
                if not self._still_inherited().checkpoint:  # A quick change of owner is not worth an alert.
                    self._condition.offline(cameras.CONNECTING)
            self._still_inherited()
            await self._record(job, scored)
        except Exception as error:
            if not isinstance(error, InputError):
                logger.exception("The analysis of %s failed, and will start again", self._stream.name)
            if not scored.is_set():
                self._went_offline(str(error) if isinstance(error, InputError) else "the analysis failed")
        finally:
            scored.set()

    async def _record(self, job: Job, scored: asyncio.Event) -> None:
        journal, is_first = self._store.journal, True
        self._condition.health = pb.Health.STATE_OK
        recorder = Recorder(journal, self._evidence_writer, self._settings.clips, self._stream, self.lease)
        self.still_buffer = recorder.still_buffer
        try:
            async with aclosing(job.steps(partial(self._score, recorder=recorder, scored=scored))) as steps:
                async for step in steps:
                    for event in step.events:
                        if event.HasField("health"):
                            self._condition.health = event.health.state
                        elif event.HasField("decision") and is_first:
                            gap, is_first = pb.Gap(end_s=event.decision.start_s, reason=self._gap_reason), False
                            journal.submit(decisions.add_gap, log.new_update(self._stream, gap=gap), lease=self.lease)
                            self._gap_reason = ""
                    await recorder.record(step)
                    self._save_learned(job)
        finally:
            if not self._hands_over:
                recorder.close()
            elif (left := recorder.suspend()).checkpoint and (left.incidents or not scored.is_set()):
                self._inherited = left

    async def _score(self, job: Job, recorder: Recorder, scored: asyncio.Event) -> None:
        backlog = Backlog(job, self._settings.live.max_delay_s)
        feed = Feed(job, self.camera.url, self._settings.live, recorder.still_buffer)
        has_begun = asyncio.Event()

        async def receive() -> None:
            with feed:
                async for whole in checked_windows(job, aiter(feed)):
                    if not has_begun.is_set():
                        job.inherited, self._inherited = self._still_inherited(), Inheritance()
                        recorder.adopt(job.inherited)
                        has_begun.set()
                    if not (window := job.inherited.undecided(whole)):
                        continue
                    if window.interval[0].frame == window.interval[-1].frame:
                        backlog.put_gap(window.start_s, window.end_s)
                    else:
                        self._condition.receiving(dropped=backlog.put(window))
            self._went_offline(feed.ended_by)
            backlog.close()
            has_begun.set()

        async def windows() -> AsyncIterator[Window]:
            async for window in backlog:
                yield window
            scored.set()

        async with asyncio.TaskGroup() as group:
            group.create_task(receive())
            await has_begun.wait()  # Scoring starts from `job.inherited`.
            await score_windows(job, windows(), patient=False)

    def _still_inherited(self) -> Inheritance:
        """What was left too long ago says nothing about the scene, so its incidents end there."""
        if self._inherited is None or abs(time.time() - self._inherited.decided_s) > self._settings.live.resume_s:
            for incident in self._inherited.incidents if self._inherited else ():
                self._store.journal.submit(incidents.interrupt, incident.id, lease=self.lease)
            self._inherited = Inheritance()
        return self._inherited

    def _went_offline(self, reason: str) -> None:
        self._gap_reason = self._gap_reason or reason
        self._condition.offline(reason)

    async def _load_learned(self, job: Job) -> dict[str, Learned]:
        if self._learned is None:
            stored = await self._store.database.read(cameras.learned, job.stream, job.profile.models.scoring)
            self._learned = {question: Learned(**values) for question, values in stored.items()}
        return self._learned

    def _save_learned(self, job: Job) -> None:
        if job.learned and time.time() - self._saved_s > _SAVE_EVERY_S:
            self._saved_s = time.time()
            values = {question: asdict(learned) for question, learned in job.learned.items()}
            url, model = self.camera.url, job.profile.models.scoring
            self._store.journal.submit(cameras.save_learned, job.stream, url, model, values, lease=self.lease)
