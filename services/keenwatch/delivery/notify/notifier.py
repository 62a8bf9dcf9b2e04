"""Read the log for one notify target. What it has read is stored only once nothing waits or a message has gone."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import datetime

from keenwatch.config.settings import Settings
from keenwatch.core.errors import StoreError
from keenwatch.core.telemetry import metrics, tracing
from keenwatch.delivery.courier import Courier
from keenwatch.delivery.links import Links
from keenwatch.delivery.notify.outbox import TOGETHER_S, Notice, Outbox
from keenwatch.delivery.notify.sender import Sender
from keenwatch.delivery.notify.wording import Wording
from keenwatch.store import cameras, log, outboxes, pauses
from keenwatch.store.store import Store

logger = logging.getLogger(__name__)

_LATE_S = 30
_LOOK_AT_THE_CLOCK_S = 1.0
_PICTURE_S = 1.5
_FINISHING_S = 3


class Notifier(Courier):
    def __init__(self, name: str, settings: Settings, store: Store) -> None:
        super().__init__(f"notify {name}", store, settings.live.longest_retry_s)
        self._settings, self._target, self._links = settings, settings.notify[name], Links(settings)
        self._sender = Sender(self._target.url, self._links.console)
        self._thread = ThreadPoolExecutor(1, "notify")  # Its own, so that a service that hangs holds up nothing else.

    async def _session(self) -> None:
        # This also loads Apprise, which would otherwise delay the first message.
        await asyncio.get_running_loop().run_in_executor(self._thread, self._sender.check)
        database = self._store.database
        self._cursor, stored = await database.read(outboxes.load, self.name)
        self._saved = (self._cursor, stored)
        outbox = Outbox(self._target, self._local_time, stored)
        if stored is None:
            outbox.start_from(camera.public for camera in (await database.read(cameras.listed)).values())
        await self._catch_up(outbox)
        was_away = True  # A session follows a failure or a restart.
        while True:
            if outbox.waiting:
                await self._tell_next(outbox, was_away)
            else:
                await self._save(outbox)
                await self._until_news(_LOOK_AT_THE_CLOCK_S if outbox.is_timing else None)
            await self._catch_up(outbox)
            was_away = False

    def _local_time(self, camera: str, time_s: float) -> datetime:
        return self._settings.camera(camera).local_time(time_s)

    async def _catch_up(self, outbox: Outbox) -> None:
        database, now_s = self._store.database, time.time()
        if self._settings.mqtt:  # Without a broker, nobody could end a pause.
            outbox.pauses = await database.read(pauses.latest)
        while updates := await database.read(log.after, self._cursor):
            for update in updates:
                outbox.take(update)
            self._cursor = updates[-1].cursor
        outbox.advance(now_s)

    async def _until_news(self, longest_s: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(longest_s), aclosing(self._store.follow(self._cursor)) as updates:
                await anext(updates)

    async def _tell_next(self, outbox: Outbox, was_away: bool) -> None:
        age_s = time.time() - outbox.waiting[0].noticed_s
        if outbox.waiting[0].incident_id and age_s < TOGETHER_S:
            await asyncio.sleep(TOGETHER_S - max(age_s, 0))
            await self._catch_up(outbox)
        is_summary = (was_away or age_s > _LATE_S) and len(outbox.waiting) > len(outbox.next_event())
        telling = asyncio.create_task(self._tell(outbox, is_summary))
        try:
            await asyncio.shield(telling)
        except asyncio.CancelledError:
            # A message that is on its way cannot be called back. If it is not recorded, the next owner repeats it.
            with suppress(Exception):
                await asyncio.wait_for(telling, _FINISHING_S)
            raise

    async def _tell(self, outbox: Outbox, is_summary: bool) -> None:
        notices = list(outbox.waiting) if is_summary else outbox.next_event()
        wording = Wording(self._links, self._local_time, time.time())
        message = wording.summary(notices) if is_summary else wording.event(notices)
        message = replace(message, jpeg=await self._newest_picture(notices))
        self._lease.check()
        with tracing.continued(notices[0].traceparent), tracing.span("deliver", target=self.name):
            loss = await asyncio.get_running_loop().run_in_executor(self._thread, self._sender.send, message)
        if loss:
            logger.warning("%s: a message was sent, but %s", self.name, loss)
        for arrived_s in filter(None, (notice.arrived_s for notice in notices)):
            metrics.alert_delay.labels(self.name).observe(time.time() - arrived_s)
        outbox.remove(notices)
        await self._save(outbox)

    async def _newest_picture(self, notices: list[Notice]) -> bytes | None:
        if addresses := [notice.picture for notice in notices if notice.picture]:
            with suppress(StoreError, TimeoutError):  # A message without its picture is better than a late one.
                async with asyncio.timeout(_PICTURE_S):
                    return await self._store.evidence.read(addresses[-1])
        return None

    async def _save(self, outbox: Outbox) -> None:
        if (now := (self._cursor, outbox.stored())) != self._saved:
            await self._record(outboxes.save, *now)
            self._saved = now
        self._is_working()
