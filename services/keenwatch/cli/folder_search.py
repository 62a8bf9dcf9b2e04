"""Search the videos in one of `analyze`'s output folders. Only the model's half that reads words is loaded."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from keenwatch.analysis.search.embedding import blended, checked_words, from_bytes, model_of
from keenwatch.analysis.search.index import ROW, Block, Filter, best_hits
from keenwatch.config.settings import load_settings
from keenwatch.core.errors import InputError, NotFoundError
from keenwatch.core.methods.hits import NEAR_FOR_PICTURES, NEAR_FOR_WORDS
from keenwatch.core.methods.memory import Vector
from keenwatch.outputs.moments import read_moments
from keenwatch_client.v1 import keenwatch_pb2 as pb

_BLOCK_ROWS = 8192


def search_folder(folder: Path, request: pb.SearchRequest, config: Path | None, *, pictures: bool) -> list[pb.Hit]:
    table = read_moments(folder, pictures=pictures)
    names, streams = np.unique(table["stream"].to_numpy(), return_inverse=True)
    rows = np.zeros(table.num_rows, ROW)
    rows["id"], rows["stream"] = np.arange(len(rows)), streams
    rows["start_s"], rows["end_s"] = table["start_s"].to_numpy(), table["end_s"].to_numpy()
    incidents = [*map(json.loads, (folder / "incidents.jsonl").read_text(encoding="utf-8").split("\n")[:-1])]

    own: list[int] = []
    if request.HasField("like_incident"):
        if not (like := next((each for each in incidents if each["id"] == request.like_incident), None)):
            raise NotFoundError(f"{folder}: it has no such incident")
        own = rows["id"][(names[streams] == like["stream"]) & _overlaps(like, rows["start_s"], rows["end_s"])].tolist()
        query = blended(from_bytes(table["embedding"].take(own).to_pylist()))
    else:
        query = _embedded(checked_words(request.words), set(table["model"].unique().to_pylist()), config)

    blocks = [
        Block(rows[first : first + _BLOCK_ROWS], from_bytes(table["embedding"].slice(first, _BLOCK_ROWS).to_pylist()))
        for first in range(0, len(rows), _BLOCK_ROWS)
    ]
    wanted = Filter(np.flatnonzero(names == request.stream).tolist() if request.stream else None, without=own)
    hits = []
    for hit in best_hits(blocks, query, wanted, request.limit, NEAR_FOR_PICTURES if own else NEAR_FOR_WORDS):
        name = names[hit.stream]
        there = (each["id"] for each in incidents if each["stream"] == name and _overlaps(each, hit.start_s, hit.end_s))
        found = pb.Hit(stream=pb.Stream(name=name), start_s=hit.start_s, end_s=hit.end_s, score=hit.score)
        found.incident_id, found.jpeg = next(there, ""), table["jpeg"][hit.ids[0]].as_py() if pictures else b""
        hits.append(found)
    return hits


def _overlaps(incident: dict[str, Any], start_s: Any, end_s: Any) -> Any:
    return (start_s < incident["end_s"]) & (incident["start_s"] < end_s)


def _embedded(words: str, models: set[str], config: Path | None) -> Vector:
    """By the model that the settings name, which must be the one that made the index."""
    profile = load_settings(config).resolved_profile()
    if not profile.glance or models != {model_of(profile)}:
        raise InputError(f"the videos were indexed by {', '.join(models)}; give the --config that `analyze` had")
    from keenwatch.models.loading import load_text_tower

    return blended(load_text_tower(profile.glance.model).embed([words]).numpy())
