"""Seconds from the decision that opens an incident to each kind of target, with real fires and the real models on Ray.

It uses the tests' servers: run it with `PYTHONPATH=tests`, and with mediamtx and mosquitto on the PATH.
"""

import json
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import av
import httpx

from cameras import Publisher
from clips import DATA
from keenwatch_client import Client
from keenwatch_client.v1 import keenwatch_pb2 as pb
from peers import Broker, JsonInbox, MailServer, MediaServer, Ntfy, Receiver, Subscriber
from processes import serving

FIRES = sorted((DATA / "field/fires").glob("*.mp4"))[:3]
BURNING_S = 30
"""How long each fire goes on after it is found, in which no second message should come."""


def looped(path: Path) -> dict[str, object]:
    """As the fields of a `Scene`."""
    with av.open(path) as container:
        by_tenth = {int(frame.time * 10): frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)}
    frames = list(by_tenth.values())
    return {"draw": lambda index: frames[index % len(frames)], "size": frames[0].shape[1::-1]}


def decided_s(data: Path, end_s: float) -> float:
    with closing(sqlite3.connect(data / "keenwatch.db")) as database:
        return float(database.execute("SELECT stored_s FROM decisions WHERE end_s = ?", [end_s]).fetchone()[0])


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        media, broker, receiver = map(stack.enter_context, (MediaServer(folder), Broker(folder), Receiver()))
        subscriber = stack.enter_context(Subscriber(broker))
        kinds = {"ntfy": Ntfy, "json": JsonInbox, "email": MailServer}
        inboxes = {name: stack.enter_context(kind()) for name, kind in kinds.items()}
        notify = {name: {"url": inbox.apprise_url} for name, inbox in inboxes.items()}
        settings = {"profile": "cpu", "webhooks": receiver.settings, "mqtt": broker.settings, "notify": notify}
        (folder / "k.yaml").write_text(json.dumps(settings))
        server = stack.enter_context(serving(folder, "--config", folder / "k.yaml"))
        client = stack.enter_context(Client(server.address))
        updates = client.watch(0, timeout=900)

        for fire in FIRES:
            camera = fire.stem
            with Publisher(media.url(camera), **looped(fire)):
                client.add_camera(camera, media.url(camera))
                own = (update for update in updates if update.stream.name == camera)
                opened = next(u for u in own if u.incident.change == pb.IncidentUpdate.CHANGE_OPENED)
                watch_s, incident = time.time(), opened.incident.incident.incident
                time.sleep(BURNING_S)
                client.remove_camera(camera)
            published = next(m for m in subscriber.messages if opened.id.encode() in m.payload)
            made_s, count = decided_s(server.data, incident.opened_s), len(list(client.incidents(stream=camera)))
            print(f"{camera}: {count} incidents, the first decided {made_s - incident.opened_s:.1f} s after its frame")
            print(f"  Watch: {watch_s - made_s:.2f} s")
            print(f"  webhook: {receiver.arrived_s[opened.cursor] - made_s:.2f} s")
            print(f"  MQTT: {published.timestamp + time.time() - time.monotonic() - made_s:.2f} s")
            for name, inbox in inboxes.items():
                messages = [message for message in inbox.messages if camera in message.title]
                first, link = messages[0], messages[0].text.split()[-1]
                opens = incident.id in link and httpx.get(link, trust_env=False).is_success
                print(
                    f"  {name}: {first.arrived_s - made_s:.2f} s, {[message.title for message in messages]},",
                    f"a picture of {len(first.picture or b'')} bytes, a link that {'opens' if opens else 'FAILS'}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
