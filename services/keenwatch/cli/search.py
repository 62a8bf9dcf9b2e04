"""`keenwatch search`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from keenwatch.cli.options import Config, Server, Since, Until, time_bounds
from keenwatch.core.errors import InputError
from keenwatch.core.limits import MAX_HITS


def search(
    words: Annotated[list[str] | None, typer.Argument(help="What the picture shows: a red car.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--in", metavar="DIR", help="Search what `analyze` wrote there, and not a server.")
    ] = None,
    like: Annotated[str | None, typer.Option(metavar="INCIDENT", help="Find what looks like this incident.")] = None,
    stream: Annotated[str, typer.Option(help="Only this camera or recording.")] = "",
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(min=1, max=MAX_HITS)] = 20,
    pictures: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each hit's picture there.")] = None,
    server: Server = None,
    config: Config = None,
) -> None:
    """Find moments by what they show. Prints JSON lines, the best first."""
    from keenwatch_client.v1 import keenwatch_pb2 as pb

    if bool(words) == bool(like):
        raise InputError("give either words to look for or --like")
    if folder and (server or since or until):
        raise InputError("--server, --since and --until are for a server's cameras, and cannot go with --in")
    asked: dict[str, Any] = {"like_incident": like} if like else {"words": " ".join(words or ())}
    asked |= {"stream": stream, "limit": limit, **time_bounds(since, until)}
    if folder:
        from keenwatch.cli.folder_search import search_folder

        hits = search_folder(folder, pb.SearchRequest(**asked), config, pictures=bool(pictures))
    else:
        from keenwatch.cli.connection import connected

        with connected(config, server) as client:
            hits = client.search(**asked)
    for rank, hit in enumerate(hits, 1):
        row = {"stream": hit.stream.name, "start_s": hit.start_s, "end_s": hit.end_s, "score": round(hit.score, 4)}
        row["incident_id"] = hit.incident_id or None
        print(json.dumps(row | ({"picture": _saved(hit.jpeg, pictures / f"{rank}.jpg")} if pictures else {})))


def _saved(jpeg: bytes, path: Path) -> str:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return str(path)
