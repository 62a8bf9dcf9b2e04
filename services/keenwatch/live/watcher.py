"""Watch one camera for ever: connect, score and record, and when that ends, wait and connect again."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import asdict
from functools import partial

from keenwatch.errors import InputError
from keenwatch.live.backlog import Backlog
from keenwatch.live.condition import Condition
from keenwatch.live.feed import Feed
from keenwatch.methods.calibration import Learned
from keenwatch.pipeline.job import Job
from keenwatch.pipeline.stream import checked_windows, score_windows
from keenwatch.retry import backoff
from keenwatch.settings import Settings
from keenwatch.store import cameras, decisions, log
from keenwatch.store.archivist import Archivist
from keenwatch.store.recorder import Recorder
from keenwatch.store.store import Store
from keenwatch.store.streams import camera_stream
from keenwatch.video.clips import Reel
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_STEADY_S = 60.0  # A connection that lasts this long starts the back-off again.
_SAVE_EVERY_S = 60.0


class Watcher:
    def __init__(
        self, name: str, url: str, new_job: Callable[[], Job], settings: Settings, store: Store, archivist: Archivist
    ) -> None:
        self._url, self._new_job, self._settings = url, new_job, settings
        self._store, self._archivist = store, archivist
        self._stream = camera_stream(name)
        self._condition = Condition(store.journal, self._stream)
        self._learned: dict[str, Learned] | None = None
        self._saved_s = 0.0
        self._gap_reason = "the camera was not being watched"
        self.reel: Reel | None = None

    async def run(self) -> None:
        self._condition.offline(cameras.CONNECTING)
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
        """Each has a job of its own, and so fresh SEE state. Only the baselines carry over."""
        try:
            job = self._new_job()
            job.learned = await self._load_learned(job)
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
        with Recorder(journal, self._archivist, self._settings.clips, self._stream) as recorder:
            self.reel = recorder.reel
            feed = Feed(job, self._url, self._settings.live, recorder.reel)
            async with aclosing(job.events(partial(self._score, feed=feed, scored=scored))) as events:
                async for event in events:
                    if event.HasField("health"):
                        self._condition.health = event.health.state
                    elif event.HasField("decision") and is_first:
                        gap, is_first = pb.Gap(end_s=event.decision.start_s, reason=self._gap_reason), False
                        journal.submit(decisions.add_gap, log.new_update(self._stream, gap=gap))
                        self._gap_reason = ""
                    await recorder.record(event)
                    self._save_learned(job)

    async def _score(self, job: Job, feed: Feed, scored: asyncio.Event) -> None:
        backlog = Backlog(job, self._settings.live.max_delay_s, on_drained=scored.set)

        async def receive() -> None:
            with feed:
                async for window in checked_windows(job, aiter(feed)):
                    self._condition.receiving(dropped=backlog.put(window))
            self._went_offline(feed.ended_by)
            backlog.close()

        async with asyncio.TaskGroup() as group:
            group.create_task(receive())
            await score_windows(job, aiter(backlog), patient=False)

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
            self._store.journal.submit(cameras.save_learned, job.stream, self._url, job.profile.models.scoring, values)
