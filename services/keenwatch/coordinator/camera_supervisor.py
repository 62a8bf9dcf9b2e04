"""Watch one camera for ever: connect, score and record, and when that ends, wait and connect again."""

import asyncio
import copy
import logging
import time
from collections.abc import AsyncIterator
from dataclasses import asdict, replace
from functools import partial

from keenwatch.analysis.service import Service
from keenwatch.analysis.spec import StreamSpec
from keenwatch.coordinator.camera_state import Condition
from keenwatch.coordinator.feed import Feed
from keenwatch.coordinator.handover import inherit
from keenwatch.coordinator.recorder import Recorder
from keenwatch.coordinator.session_host import SessionHost
from keenwatch.core.errors import InputError
from keenwatch.core.methods.calibration import Learned
from keenwatch.core.modes import Mode
from keenwatch.core.retry import backoff
from keenwatch.core.stream_state import StreamState
from keenwatch.store import cameras, decisions, incidents, log
from keenwatch.store.cameras import StoredCamera
from keenwatch.store.leases import Lease
from keenwatch.store.streams import camera_stream
from keenwatch.video.clips import StillBuffer
from keenwatch.video.sampler import Sample
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_STEADY_S = 60.0  # A connection that lasts this long starts the back-off again.
_SAVE_EVERY_S = 60.0


def camera_spec(service: Service, name: str, options: pb.StreamOptions, revision: str = "") -> StreamSpec:
    """Raises if the options cannot be used."""
    named = copy.copy(options)
    named.stream = name
    return replace(service.spec(named, Mode.CAMERA), revision=revision)


class CameraSupervisor:
    def __init__(self, camera: StoredCamera, lease: Lease, host: SessionHost) -> None:
        self.camera, self.lease = camera, lease
        self._host, self._settings, self._service, self._store = host, host.settings, host.service, host.store
        self._stream = camera_stream(camera.public.name)
        self._condition = Condition(host.store.journal, self._stream, lease, host.stage_health)
        self._state: StreamState | None = None
        """What the next connection goes on from. None until it has been read from the store."""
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
            self._condition.stop_waiting()
            if not self._hands_over:
                self._store.journal.submit(incidents.interrupt_stream, self._stream.id, lease=self.lease)

    async def _keep_connecting(self) -> None:
        fresh_waits = partial(backoff, 0.5, self._settings.live.longest_retry_s)
        waits = fresh_waits()
        async with asyncio.TaskGroup() as connections:
            while True:
                started_s, ended = time.monotonic(), asyncio.Event()
                # The last connection's reviews may go on for a while, and the camera must not wait for them.
                connections.create_task(self._connection(ended))
                await ended.wait()
                if time.monotonic() - started_s > _STEADY_S:
                    waits = fresh_waits()
                await asyncio.sleep(next(waits))

    async def _connection(self, ended: asyncio.Event) -> None:
        """Each has a session of its own. It sets `ended` once nothing more will be scored."""
        try:
            public = self.camera.public
            spec = camera_spec(self._service, public.name, public.options, self.camera.revision)
            if self._state is None:
                self._state = await self._stored_state(spec)
                if not self._current_state().basis:  # A quick change of owner is not worth an alert.
                    self._condition.connecting()
            self._current_state()
            recorder = self._host.recorder(spec, self._stream, self.lease)
            self.still_buffer = recorder.clips.still_buffer
            with Feed(
                spec, self.camera.url, self._settings.live, self.still_buffer, self._condition.fell_behind
            ) as feed:
                if await feed.has_begun():
                    await self._record(spec, feed, recorder, ended)
                else:
                    self._went_offline(feed.ended_by)
        except Exception as error:
            if not isinstance(error, InputError):
                logger.exception("The analysis of %s failed, and will start again", self._stream.name)
            if not ended.is_set():
                self._went_offline(str(error) if isinstance(error, InputError) else "the analysis failed")
        finally:
            ended.set()

    async def _record(self, spec: StreamSpec, feed: Feed, recorder: Recorder, ended: asyncio.Event) -> None:
        state = self._current_state()
        session, is_first = self._service.session(spec, state), True
        recorder.adopt(state)
        self._condition.health = pb.Health.STATE_OK

        def end_scoring() -> None:
            self._state = session.snapshot().after_a_break()
            ended.set()

        work = partial(session.run, self._samples(feed), on_window=self._receiving, on_scoring_end=end_scoring)
        try:
            async with self._host.running(session, work) as steps:
                async for step in steps:
                    for event in step.events:
                        if event.HasField("health"):
                            self._condition.health = event.health.state
                        elif event.HasField("decision") and is_first:
                            is_first = False
                            self._log_gap_before(event.decision)
                    await recorder.record(step)
                    if step.state:
                        self._save_learned(spec, step.state)
        finally:
            if not self._hands_over:
                recorder.close()
            else:
                recorder.suspend()
            if not ended.is_set():  # The analysis has failed, and the camera has not: its incidents go on.
                self._state = session.snapshot()

    async def _samples(self, feed: Feed) -> AsyncIterator[Sample]:
        async for sample in feed:
            yield sample
        self._went_offline(feed.ended_by)

    def _receiving(self, dropped: bool) -> None:
        self._condition.receiving(dropped=dropped)

    def _log_gap_before(self, first: pb.Decision) -> None:
        end_s = first.end_s if first.status == pb.Decision.STATUS_GAP else first.start_s
        entry = log.new_update(self._stream, gap=pb.Gap(end_s=end_s, reason=self._gap_reason))
        self._store.journal.submit(decisions.add_gap, entry, lease=self.lease)
        self._gap_reason = ""

    def _current_state(self) -> StreamState:
        """What was left too long ago says nothing about the scene, so its incidents end there."""
        assert self._state
        if abs(time.time() - self._state.decided_s) > self._settings.live.resume_s:
            for incident in self._state.incidents:
                self._store.journal.submit(incidents.interrupt, incident.id, lease=self.lease)
            self._state = self._state.after_a_break()
        return self._state

    def _went_offline(self, reason: str) -> None:
        self._gap_reason = self._gap_reason or reason
        self._condition.offline(reason)

    async def _stored_state(self, spec: StreamSpec) -> StreamState:
        stored = await self._store.database.read(cameras.learned, spec.name, spec.profile.models.scoring)
        state = await inherit(self._store, self._stream, self.lease, spec.basis)
        learned = {key: Learned(**values) for key, values in stored.items()} | dict(state.learned)
        return replace(state, learned=learned)

    def _save_learned(self, spec: StreamSpec, state: StreamState) -> None:
        if (state.learned or state.memory) and time.time() - self._saved_s > _SAVE_EVERY_S:
            self._saved_s = time.time()
            # The light may be another by the time that these are read.
            values = {question: asdict(replace(learned, light=0)) for question, learned in state.learned.items()}
            url, model = self.camera.url, spec.profile.models.scoring
            saved = (spec.name, url, model, values, state.memory)
            self._store.journal.submit(cameras.save_learned, *saved, lease=self.lease)
