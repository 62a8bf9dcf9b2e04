"""The streams that clients bring: pushed frames, which can be resumed on any Coordinator, and uploaded recordings."""

import asyncio
import errno
import math
import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from keenwatch.analysis.recordings.recording import analyze_recording
from keenwatch.analysis.sink import Sink, Step
from keenwatch.analysis.sources import pushed_samples
from keenwatch.analysis.spec import StreamSpec
from keenwatch.coordinator.handover import inherit, missed
from keenwatch.coordinator.recorder import Recorder
from keenwatch.coordinator.session_host import SessionHost
from keenwatch.core.errors import CutOffError, InputError, LeaseError, LimitError, StoreError
from keenwatch.core.methods.scene import State
from keenwatch.core.modes import Mode
from keenwatch.core.stream_state import StreamState
from keenwatch.core.threads import in_thread
from keenwatch.store import incidents, leases, memories, recordings
from keenwatch.store.leases import Lease
from keenwatch.store.streams import call_stream, resumable_stream
from keenwatch.store.writes import Write
from keenwatch.video.clips import FileStills
from keenwatch.video.reader import VideoFile
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb

LEASE_PREFIX = "call "
_PULSE_S = 4.0  # A client takes a long silence for an owner that has hung.
_SAVE_EVERY_S = 60.0
_Response = pb.AnalyzeFramesResponse


class Calls:
    def __init__(self, host: SessionHost, member: str) -> None:
        self._host, self._settings, self._service, self._store = host, host.settings, host.service, host.store
        self._member = member
        self._held: dict[Lease, Sink | None] = {}
        """With each call's sink, once it has a session."""
        self._is_stopped = False

    def __len__(self) -> int:
        return len(self._held)

    async def frames(
        self, options: pb.StreamOptions, batches: AsyncIterator[bytes], resume: pb.Resume | None, client: str
    ) -> AsyncGenerator[_Response, None]:
        spec = self._service.spec(options, Mode.pushed(options), client)
        stream = resumable_stream(spec.name, resume.token) if resume else call_stream(spec.name, spec.mode.origin)
        heard_s = resume.decided_s if resume and resume.HasField("decided_s") else -math.inf
        if resume and resume.attempt and not self._is_stopped:
            await self._store.journal.flush()  # It may hold the last attempt's writes, which this one would fence off.
        with self._recording(spec, stream, resume) as recorder:
            lease, state = recorder.lease, StreamState()
            if resume and resume.attempt:
                health = cast(State, enum_word(resume, "health") if resume.health else "ok")
                state = replace(await inherit(self._store, stream, lease, spec.basis), health=health)
                recorder.adopt(state)
                async for response in missed(self._store, stream, resume):
                    yield response
            if resume:
                yield _Response(resend_from=_resend_from(lease))
            session = self._service.session(spec, state)
            self._held[lease], saved_s = session.sink, time.monotonic()
            work = partial(session.run, pushed_samples(spec, batches, state.place, recorder.clips.still_buffer.add))
            async with self._host.running(session, work, _PULSE_S if resume else None) as steps:
                async for step in steps:
                    if resume and step.state and step.state.memory and time.monotonic() - saved_s > _SAVE_EVERY_S:
                        saved_s = time.monotonic()
                        self._store.journal.submit(memories.save, stream.id, step.state.memory, lease=lease)
                    for event, update_id in zip(step.events, await self._stored(recorder, step), strict=True):
                        # A decision is sent before it is stored, so the client can be ahead of the store.
                        is_heard = event.HasField("decision") and event.decision.end_s <= heard_s
                        if _is_wanted(event, options) and not is_heard:
                            yield _Response(event=event, resend_from=_resend_from(lease), update_id=update_id)
                    if resume and not step.events:
                        yield _Response(resend_from=_resend_from(lease))
            await self._flush(lease)

    async def abandon(self, name: str, token: bytes) -> None:
        self._store.journal.submit(incidents.interrupt_stream, resumable_stream(name, token).id)
        await self._store.journal.flush()

    async def upload(
        self,
        options: pb.StreamOptions,
        chunks: AsyncIterator[bytes],
        client: str,
        turn: asyncio.Semaphore | None = None,
    ) -> AsyncGenerator[pb.Event, None]:
        """The first event comes once the file is in and listed, and before any wait for a `turn`."""
        spec = self._service.spec(options, Mode.FILE, client)
        # The suffix alone is kept from the client's name: FFmpeg needs it to recognise a short raw stream.
        suffix = Path(spec.name).suffix if Path(spec.name).suffix[1:].isalnum() else ""
        with (
            self._recording(spec, call_stream(spec.name, spec.mode.origin)) as recorder,
            _room_on_disk(),
            tempfile.NamedTemporaryFile(dir=self._settings.uploads, suffix=suffix[:8]) as file,
        ):
            async for chunk in chunks:
                if file.tell() + len(chunk) > (limit := self._settings.max_upload_bytes):
                    raise LimitError(f"the file is past the upload limit of {limit} bytes")
                await in_thread(lambda: file.write(chunk))  # noqa: B023
            file.flush()
            with await in_thread(partial(VideoFile, Path(file.name))) as video:
                duration_s = video.declared_s or 0
            self._store.journal.submit(recordings.begin, recorder.stream, duration_s, lease=recorder.lease)
            await self._flush(recorder.lease)
            yield pb.Event(stream=spec.name, progress=pb.Progress(duration_s=duration_s))
            async with turn or nullcontext(), aclosing(self._analysis(spec, recorder, Path(file.name))) as events:
                async for event in events:
                    if _is_wanted(event, options):
                        yield event

    async def _analysis(self, spec: StreamSpec, recorder: Recorder, path: Path) -> AsyncGenerator[pb.Event, None]:
        session, health = self._service.session(spec), []
        note = partial(self._store.journal.submit, lease=recorder.lease)
        try:
            with await in_thread(partial(VideoFile, path)) as video:
                recorder.clips.read_from(FileStills(video, spec.render))
                async with self._host.running(session, partial(analyze_recording, session, path)) as steps:
                    await anext(steps)  # Its first progress, which the caller has had.
                    async for step in steps:
                        health += [event.health for event in step.events if event.HasField("health")]
                        for event in (event for event in step.events if event.HasField("summary")):
                            note(recordings.finish, recorder.stream.id, event.summary, health)
                        await self._stored(recorder, step)
                        for event in step.events:
                            yield event
        except Exception as error:
            problem = str(error) if isinstance(error, InputError) else "the analysis failed"
            note(recordings.fail, recorder.stream.id, problem)
            raise

    def stop(self) -> None:
        """Ends each call, so that its client goes elsewhere."""
        self._is_stopped = True
        for lease in self._held:
            self._end(lease)

    def _end(self, lease: Lease) -> None:
        lease.is_lost = True
        if sink := self._held[lease]:
            sink.pulse()

    async def _stored(self, recorder: Recorder, step: Step) -> list[str]:
        update_ids = await recorder.record(step)
        if any(event.WhichOneof("kind") in ("incident_update", "summary") for event in step.events):
            await self._flush(recorder.lease)
        return update_ids

    async def _flush(self, lease: Lease) -> None:
        await self._store.journal.flush()
        lease.check()

    @contextmanager
    def _recording(self, spec: StreamSpec, stream: pb.Stream, resume: pb.Resume | None = None) -> Iterator[Recorder]:
        if self._is_stopped:
            raise LeaseError("this Coordinator is stopping; call again")
        journal, name = self._store.journal, f"{LEASE_PREFIX}{stream.id}"
        lease = Lease(name, self._member, stream.id, resume.attempt if resume else 0)
        # A resumed stream's last call may not have noticed yet that its client has gone.
        if len({held.name for held in self._held} - {name}) >= (limit := self._settings.max_streams):
            raise LimitError(f"the server is at its limit of {limit} streams")
        for earlier in self._held:
            if earlier.name == name and earlier.attempt < lease.attempt:
                self._end(earlier)
        self._held[lease] = None
        journal.put(Write(lease, seizes=True))
        recorder, may_resume = self._host.recorder(spec, stream, lease), bool(resume)
        try:
            yield recorder
        except InputError as error:
            may_resume &= isinstance(error, StoreError | CutOffError)  # Bad input would be as bad the next time.
            raise
        finally:
            del self._held[lease]
            if may_resume:
                recorder.suspend()
            else:
                recorder.close()
            # The lease outlasts clips that wait for a full disk, unless an open incident's time has to start running.
            awaited = () if may_resume and recorder.open else recorder.clips.saving
            saved = asyncio.gather(*awaited, return_exceptions=True)
            saved.add_done_callback(lambda _: journal.submit(leases.release, lease))


def _is_wanted(event: pb.Event, options: pb.StreamOptions) -> bool:
    return options.moments or not event.HasField("moment")


def _resend_from(lease: Lease) -> int:
    return lease.checkpoint.place.sequence if lease.checkpoint and lease.checkpoint.place else 0


@contextmanager
def _room_on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise LimitError("the server's disk is full") from None
        raise
