"""Embed every incident's snapshots, so that it can be found by meaning, whichever release or model stored it."""

import asyncio
import logging

from keenwatch.analysis.search.embedding import embed_picture, model_of, to_bytes
from keenwatch.analysis.service import Service
from keenwatch.core.errors import StoreError
from keenwatch.core.methods.boxes import Region
from keenwatch.core.telemetry.logs import log_failure
from keenwatch.store import embeddings, leases
from keenwatch.store.leases import Lease
from keenwatch.store.store import Store
from keenwatch.video.pictures import from_jpeg, small_jpeg
from keenwatch_client.v1 import keenwatch_pb2 as pb

logger = logging.getLogger(__name__)

_POLL_S, _AFTER_A_FAILURE_S = 1.0, 30.0


class IncidentEmbedder:
    def __init__(self, service: Service, store: Store) -> None:
        self._encoder, self._model, self._store = service.stages.encoder, model_of(service.profile), store

    async def run(self, lease: Lease) -> None:
        """For as long as this Coordinator has the duty."""
        database = self._store.database
        while True:
            try:
                while self._model and (stored := await database.read(embeddings.next_unembedded, self._model)):
                    moments = await self._new_moments(stored)
                    await database.write(leases.fenced, lease, embeddings.add_to_incident, stored, self._model, moments)
            except StoreError:
                pass
            except Exception as error:
                log_failure(logger, error, "An incident could not be made searchable, and will be tried again")
                await asyncio.sleep(_AFTER_A_FAILURE_S)
            await asyncio.sleep(_POLL_S)

    async def _new_moments(self, stored: pb.StoredIncident) -> list[pb.Moment]:
        incident, moments = stored.incident, []
        known = await self._store.database.read(embeddings.of_incident, incident.id, self._model)
        for snapshot in (each for each in incident.snapshots if each.time_s not in {row.start_s for row in known}):
            jpeg = await self._store.evidence.read(snapshot.address)
            boxes = [box for box in incident.boxes if box.time_s == snapshot.time_s]
            crops = [Region(box.x1, box.y1, box.x2, box.y2) for box in boxes if box.x1 < box.x2 and box.y1 < box.y2]
            try:
                picture = await asyncio.to_thread(from_jpeg, jpeg or b"")
            except OSError:  # A file that is lost or damaged must not hold up the other incidents.
                continue
            moment = pb.Moment(start_s=snapshot.time_s, end_s=snapshot.time_s, model=self._model)
            moment.jpeg = small_jpeg(picture)
            moment.embeddings.append(to_bytes(await embed_picture(self._encoder, picture, crops[:1])))
            moments.append(moment)
        return moments
