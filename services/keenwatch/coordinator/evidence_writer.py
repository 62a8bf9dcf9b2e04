"""Write evidence in the background, so that a slow or full disk never holds up an alert."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from keenwatch.core.errors import NotFoundError, StoreError
from keenwatch.store import evidence, incidents, log
from keenwatch.store.incidents import ClipPart
from keenwatch.store.leases import Lease
from keenwatch.store.store import Store
from keenwatch.video.clips import Still, encode_clip, stills_of
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_WAITING_BYTES = 256 * 2**20
_SNAPSHOTS_S = 1.0
_CLOSING_S = 1.0


class EvidenceWriter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[asyncio.Task[None], int] = {}
        self._encoder = ThreadPoolExecutor(1, "clips")  # One at a time, which leaves the cores to the model.

    def __len__(self) -> int:
        return len(self._waiting)

    async def save_snapshots(self, incident: pb.Incident, saved: dict[float, str]) -> None:
        """Swap each snapshot's bytes for an address. It waits a moment, so that the alert can carry the pictures.

        `saved` holds the addresses of the incident's earlier snapshots by their times, and gains the new ones.
        """
        writes = []
        for snapshot in incident.snapshots:
            if not (snapshot.address or snapshot.time_s in saved):
                address = saved[snapshot.time_s] = evidence.new_address(incident.id, ".jpg")
                writes.append(self._start(self._write(address, incident.id, snapshot.jpeg), len(snapshot.jpeg)))
            snapshot.address = snapshot.address or saved[snapshot.time_s]
            snapshot.ClearField("jpeg")
        if writes:
            await asyncio.wait(writes, timeout=_SNAPSHOTS_S)

    def save_clip(
        self,
        stream: pb.Stream,
        lease: Lease,
        incident_ids: Sequence[str],
        stills: Sequence[Still],
        part: ClipPart,
        *,
        joined: bool,
    ) -> asyncio.Task[None]:
        """One file for all of the incidents. A `joined` clip starts with what an earlier owner saved."""

        async def save() -> None:
            earlier = await self._earlier_stills(incident_ids[0]) if joined else []
            shown = [*(still for still in earlier if not stills or still.time_s < stills[0].time_s), *stills]
            if not shown:
                return
            data = await asyncio.get_running_loop().run_in_executor(self._encoder, encode_clip, shown)
            if lease.is_lost:
                return
            address = evidence.new_address(incident_ids[0], ".mp4")
            await self._write(address, incident_ids[0], data)
            clip = pb.Clip(address=address, start_s=shown[0].time_s, end_s=shown[-1].time_s)
            for incident_id in incident_ids:
                entry = log.new_update(stream, incident={"change": pb.IncidentUpdate.CHANGE_CLIP_SAVED})
                self._store.journal.submit(incidents.attach_clip, incident_id, clip, part, entry, lease=lease)

        return self._start(save(), sum(len(still.jpeg) for still in stills))

    async def close(self) -> None:
        if self._waiting:
            await asyncio.wait(self._waiting, timeout=_CLOSING_S)
        for task in self._waiting:
            task.cancel()
        await asyncio.gather(*self._waiting, return_exceptions=True)

    async def _earlier_stills(self, incident_id: str) -> list[Still]:
        with suppress(StoreError, NotFoundError):
            clip = (await self._store.database.read(incidents.get, incident_id)).clip
            if clip.address and (data := await self._store.evidence.read(clip.address)):
                return await asyncio.get_running_loop().run_in_executor(self._encoder, stills_of, data, clip.start_s)
        return []

    async def _write(self, address: str, incident_id: str, data: bytes) -> None:
        # Not fenced: retention must know of every file, even one whose writer has just lost its stream.
        self._store.journal.submit(evidence.register, address, incident_id, len(data))
        await self._store.evidence.write(address, data)

    def _start(self, work: Coroutine[Any, Any, None], size: int) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        if sum(self._waiting.values()) > _WAITING_BYTES:
            logger.error("Too much evidence is waiting to be written; a snapshot or a clip is lost")
            task.cancel()
        self._waiting[task] = size
        task.add_done_callback(self._waiting.pop)
        return task
