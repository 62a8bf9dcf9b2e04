"""Milliseconds to list incidents over gRPC, with 100,000 incidents and 10 million decisions stored.

    PYTHONPATH=tests python benchmarks/listing.py FOLDER

It fills an empty store in the folder first, and reuses a full one. The server is the real `keenwatch serve`.
"""

import json
import statistics
import sys
import time
import uuid
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, insert, select, text

from keenwatch.config.settings import load_settings
from keenwatch.coordinator.data_folder import prepared
from keenwatch.store import schema
from keenwatch.store.database import Database
from keenwatch.store.streams import camera_stream, remember
from keenwatch_client import Client
from keenwatch_client.v1 import keenwatch_pb2 as pb
from processes import serving

CAMERAS, INCIDENTS, DECISIONS, CALLS = 10, 100_000, 10_000_000, 50
SPAN_S = 2 * DECISIONS // CAMERAS
MARGINS = json.dumps(dict.fromkeys(("q2", "fight", "down", "fire"), -1.2345678901234567))
DECISIONS_OF_A_CAMERA = f"""
    WITH RECURSIVE ticks(s) AS (SELECT 0 UNION ALL SELECT s + 2 FROM ticks WHERE s + 2 < {SPAN_S})
    INSERT INTO decisions SELECT :id, :first_s + s, :first_s + s + 2, :first_s + s, 1, -1.2, 0.23, '{MARGINS}', s, ''
    FROM ticks
"""


def incident_row(index: int, stream: pb.Stream, first_s: float) -> dict[str, Any]:
    stored_s, name, verdict = first_s + index * SPAN_S / INCIDENTS, uuid.uuid4().hex, 2 if index % 997 else 3
    incident = pb.Incident(id=name, verdict=verdict, tags=["person down"], description="A person falls. " * 12)
    incident.boxes.add(time_s=stored_s, x1=0.1, y1=0.2, x2=0.3, y2=0.4, confidence=0.9)
    incident.snapshots.add(time_s=stored_s, address=f"day/{name}.jpg")
    body = pb.StoredIncident(stream=stream, incident=incident, stored_s=stored_s, clip={"address": f"day/{name}.mp4"})
    row = {"id": name, "stream_id": stream.id, "stored_s": stored_s, "verdict": verdict, "open": False}
    return row | {"false_alarm": False, "words": incident.description.casefold(), "body": body.SerializeToString()}


def fill(connection: Connection) -> None:
    streams, first_s = [camera_stream(f"camera{index}") for index in range(CAMERAS)], time.time() - SPAN_S
    for stream in sorted(streams, key=lambda stream: stream.id):
        remember(connection, [stream])
        connection.execute(text(DECISIONS_OF_A_CAMERA), {"id": stream.id, "first_s": first_s})
    rows = [incident_row(index, streams[index % CAMERAS], first_s) for index in range(INCIDENTS)]
    connection.execute(insert(schema.incidents), rows)


def measure(client: Client) -> None:
    middle_s = time.time() - SPAN_S / 2
    cases = {
        "Newest incidents": lambda: client.incidents(),
        "One camera's": lambda: client.incidents(stream="camera3"),
        "One camera's, from the middle of the history": lambda: client.incidents(stream="camera3", until_s=middle_s),
        "One camera's with a rare verdict": lambda: client.incidents(stream="camera3", verdict=3),
        "One camera's with a verdict that none has": lambda: client.incidents(stream="camera3", verdict=1),
        "Open ones": lambda: client.incidents(open_only=True),
        "One camera's decisions, from the middle": lambda: client.decisions(stream="camera3", since_s=middle_s),
    }
    print("| Page of up to 100 | Rows | Median | Slowest |")
    for name, listing in cases.items():
        times = []
        for _ in range(CALLS):
            started = time.perf_counter()
            rows = list(islice(listing(), 100))
            times.append(1000 * (time.perf_counter() - started))
        print(f"| {name} | {len(rows)} | {statistics.median(times):.0f} ms | {max(times):.0f} ms |", flush=True)


def main(folder: Path) -> None:
    settings = load_settings(data=folder / "data")
    with prepared(settings), closing(Database(settings.database_url)) as database, database.transaction() as connection:
        if not connection.scalar(select(func.count()).select_from(schema.incidents)):
            fill(connection)
    with serving(folder, "--profile", "cpu") as server, Client(server.address) as client:
        measure(client)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
