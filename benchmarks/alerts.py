"""Seconds from the decision that opens an incident to Watch, a webhook and MQTT, with the real model on Ray.

It uses the tests' servers: run it with `PYTHONPATH=tests`, and with mediamtx and mosquitto on the PATH.
"""

import json
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from cameras import Fall, Publisher
from footage import FOOTAGE
from hosted import frames_of
from keenwatch_client import Client
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import Broker, MediaServer, Receiver, Subscriber, wait_for
from processes import serving

INCIDENTS = 3


def decided_s(data: Path, end_s: float) -> float:
    with closing(sqlite3.connect(data / "keenwatch.db")) as database:
        return float(database.execute("SELECT stored_s FROM decisions WHERE end_s = ?", [end_s]).fetchone()[0])


def main() -> None:
    with ExitStack() as stack:
        folder, fall = Path(stack.enter_context(tempfile.TemporaryDirectory())), Fall(FOOTAGE.parent)
        media, broker, receiver = map(stack.enter_context, (MediaServer(folder), Broker(folder), Receiver()))
        subscriber = stack.enter_context(Subscriber(broker))
        settings = {"profile": "cpu", "webhooks": receiver.settings, "mqtt": broker.settings}
        (folder / "k.yaml").write_text(json.dumps(settings))
        server = stack.enter_context(serving(folder, "--config", folder / "k.yaml"))
        client = stack.enter_context(Client(server.address))
        stack.enter_context(Publisher(media.url("hall"), **fall.scene))
        client.add_camera("hall", media.url("hall"))
        updates = client.watch(0, timeout=600)
        wait_for(lambda: len(list(client.decisions())) > 2)

        print("| Frame to decision | Decision to Watch | To webhook | To MQTT | Clip starts before | Clip frames |")
        for _ in range(INCIDENTS):
            fall.happens = True
            opened = next(u for u in updates if u.incident.change == pb.IncidentUpdate.CHANGE_OPENED)
            watch_s, incident, fall.happens = time.time(), opened.incident.incident.incident, False
            next(u for u in updates if u.incident.change == pb.IncidentUpdate.CHANGE_CLIP_SAVED)
            message = next(m for m in subscriber.messages if opened.id.encode() in m.payload)
            heard = (watch_s, receiver.arrived_s[opened.cursor], message.timestamp + time.time() - time.monotonic())
            made_s, clip = decided_s(server.data, incident.opened_s), client.incident(incident.id).clip
            seconds = [made_s - incident.opened_s, *(s - made_s for s in heard), incident.start_s - clip.start_s]
            print("|", " | ".join(f"{s:.3f}" for s in seconds), "|", len(frames_of(client.clip(incident.id))), "|")


if __name__ == "__main__":
    main()
