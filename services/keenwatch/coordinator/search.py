"""Answer searches from a copy of the store's embeddings, which each Coordinator keeps in memory."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from keenwatch.analysis.search.embedding import blended, checked_words, embed_words, from_bytes, model_of
from keenwatch.analysis.search.index import ROW, Block, Filter, best_hits
from keenwatch.analysis.service import Service
from keenwatch.core.errors import InputError, LimitError, NotFoundError, StoreError
from keenwatch.core.limits import MAX_HITS
from keenwatch.core.methods.hits import NEAR_FOR_PICTURES, NEAR_FOR_WORDS, Hit
from keenwatch.core.methods.memory import Vector
from keenwatch.store import embeddings, incidents
from keenwatch.store.store import Store
from keenwatch.store.streams import ids_named
from keenwatch_client.v1 import keenwatch_pb2 as pb

_DEFAULT_HITS = 20
_BLOCK_ROWS = 4096  # Reading one keeps the event loop from its cameras for a few milliseconds at a time.
_CHECK_EVERY_S = 60
_ATTEMPTS = 2


class Search:
    def __init__(self, service: Service, store: Store) -> None:
        self._encoder, self._model, self._store = service.stages.encoder, model_of(service.profile), store
        self._blocks: list[Block] = []
        """In the order of their rows' ids."""
        self._updating, self._scanning = asyncio.Lock(), asyncio.Lock()

    async def run(self, *, is_expected: bool) -> None:
        """Where searches are expected, the first need not wait for the model that reads words."""
        if is_expected and self._model:
            with suppress(Exception):  # A search will say what is wrong.
                await embed_words(self._encoder, "a")
        while True:
            with suppress(StoreError):
                await self.check()
            await asyncio.sleep(_CHECK_EVERY_S)

    async def find(self, request: pb.SearchRequest) -> list[pb.Hit]:
        if not self._model:
            raise InputError("search needs a profile with a glance, such as cpu or gpu")
        if (limit := request.limit or _DEFAULT_HITS) > MAX_HITS:
            raise LimitError(f"a search is limited to {MAX_HITS} hits")
        wanted, is_likeness = await self._filter(request), request.HasField("like_incident")
        if is_likeness:
            query, own_ids = await self._store.database.read(self._looks_of, request.like_incident)
            wanted = replace(wanted, without=own_ids)
        else:
            query = await embed_words(self._encoder, checked_words(request.words))
        async with self._updating:
            await self._catch_up()
        nearness = NEAR_FOR_PICTURES if is_likeness else NEAR_FOR_WORDS
        for _ in range(_ATTEMPTS):
            async with self._scanning:  # One at a time, so that searches never take more than one core.
                hits = await asyncio.to_thread(best_hits, [*self._blocks], query, wanted, 2 * limit + 1, nearness)
            if all(found := await self._store.database.read(_described, hits, request.like_incident)):
                break
            await self.check()  # Some have been deleted since they were copied.
        return [*_each_incident_once(filter(None, found), but_not=request.like_incident)][:limit]

    async def check(self) -> None:
        """Reads anew each block whose rows have changed: some were deleted, or were committed out of turn."""
        last_id = 0
        while True:
            async with self._updating:  # For a block at a time, so that a search need not wait for them all.
                place = next((i for i, block in enumerate(self._blocks) if block.rows["id"][-1] > last_id), None)
                if place is None:
                    return await self._catch_up()
                after_id, ids = self._last_id(place), self._blocks[place].rows["id"]
                last_id = int(ids[-1])
                stored = await self._store.database.read(embeddings.tally, self._model, after_id, last_id)
                if stored != (len(ids), ids.sum()):
                    await self._read_again(place, last_id)

    async def _catch_up(self) -> None:
        if await self._store.database.read(embeddings.after, self._model, self._last_id(len(self._blocks)), 1):
            await self._read_again(len(self._blocks), None)

    async def _read_again(self, place: int, last_id: int | None) -> None:
        """The block at `place`, or all that is new. A small block before it is taken in, so that they stay few."""
        first = place - (place > 0 and len(self._blocks[place - 1].rows) < _BLOCK_ROWS // 4)
        after_id, blocks = self._last_id(first), []
        while block := await self._store.database.read(self._read_block, after_id, last_id):
            blocks.append(block)
            after_id = int(block.rows["id"][-1])
        self._blocks[first : place + 1] = blocks

    def _last_id(self, blocks: int) -> int:
        return int(self._blocks[blocks - 1].rows["id"][-1]) if blocks else 0

    def _read_block(self, connection: Connection, after_id: int, last_id: int | None) -> Block | None:
        rows = embeddings.after(connection, self._model, after_id, _BLOCK_ROWS)
        if not (rows := [row for row in rows if last_id is None or row.id <= last_id]):
            return None
        return Block(np.array([row[:-1] for row in rows], ROW), from_bytes([row.vector for row in rows]))

    async def _filter(self, request: pb.SearchRequest) -> Filter:
        bounds = {name: getattr(request, name) for name in ("since_s", "until_s") if request.HasField(name)}
        if not request.stream:
            return Filter(**bounds)
        named = await self._store.database.read(lambda connection: connection.scalars(ids_named(request.stream)).all())
        return Filter(named, **bounds)

    def _looks_of(self, connection: Connection, incident_id: str) -> tuple[Vector, list[int]]:
        incidents.get(connection, incident_id)
        if not (rows := embeddings.of_incident(connection, incident_id, self._model)):
            raise NotFoundError("that incident has no picture to compare with, or not yet")
        return blended(from_bytes([row.vector for row in rows])), [row.id for row in rows]


def _described(connection: Connection, hits: Sequence[Hit], asked_about: str) -> list[pb.Hit | None]:
    """None for each whose best moment is no longer kept. A hit in an incident takes in the whole of it."""
    kept = embeddings.hits_at(connection, [hit.ids[0] for hit in hits])
    for hit in hits:
        if found := kept.get(hit.ids[0]):
            found.start_s, found.end_s, found.score = hit.start_s, hit.end_s, hit.score
            there = embeddings.incidents_at(connection, hit.stream, hit.start_s, hit.end_s)
            with suppress(StopIteration, NotFoundError):
                incident = incidents.get(
                    connection, asked_about if asked_about in there else next(iter(there))
                ).incident
                found.incident_id = incident.id
                found.start_s, found.end_s = min(hit.start_s, incident.start_s), max(hit.end_s, incident.end_s)
    return [kept.get(hit.ids[0]) for hit in hits]


def _each_incident_once(hits: Iterable[pb.Hit], but_not: str) -> Iterator[pb.Hit]:
    seen = {but_not}
    for hit in hits:
        if not hit.incident_id or hit.incident_id not in seen:
            seen.add(hit.incident_id)
            yield hit
