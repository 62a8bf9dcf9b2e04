"""An update as JSON: the one shape that `keenwatch watch`, webhooks and MQTT share."""

import base64
import json
from typing import Any

from keenwatch_client.results import enum_word, incident_row
from keenwatch_client.v1 import keenwatch_pb2 as pb


def update_json(update: pb.Update, *, pictures: bool = False, link: str = "") -> str:
    """With `pictures`, each snapshot carries its JPEG in base64. `link` is to its page in the console."""
    kind = update.WhichOneof("kind")
    fields: dict[str, Any] = {"cursor": update.cursor, "update_id": update.id, "time_s": update.time_s, "kind": kind}
    fields |= {"stream": update.stream.name, "origin": enum_word(update.stream, "origin")}
    match kind:
        case "incident":
            fields["change"] = enum_word(update.incident, "change")
            row = stored_incident_row(update.incident.incident, pictures=pictures)
            fields |= {"incident_kind": row.pop("kind"), **row}  # `kind` is the update's own.
        case "camera":
            fields |= {"state": enum_word(update.camera, "state"), "detail": update.camera.detail}
        case "gap":
            fields |= {"start_s": update.gap.start_s, "end_s": update.gap.end_s, "reason": update.gap.reason}
    return json.dumps(fields | ({"link": link} if link else {}))


def stored_incident_row(stored: pb.StoredIncident, *, pictures: bool = False) -> dict[str, Any]:
    return {
        **incident_row(stored.incident, stored.stream.name),
        "origin": enum_word(stored.stream, "origin"),
        "stream_id": str(stored.stream.id),  # Too large for a number in JavaScript.
        "stored_s": stored.stored_s,
        "open": stored.open,
        "interrupted": stored.interrupted,
        "false_alarm": stored.false_alarm,
        "real": stored.real,
        "snapshots": [
            {
                "time_s": s.time_s,
                "address": s.address,
                **({"jpeg": base64.b64encode(s.jpeg).decode()} if pictures else {}),
            }
            for s in stored.incident.snapshots
        ],
        "clip": _clip_row(stored.clip) if stored.HasField("clip") else None,
        "later_clips": [_clip_row(clip) for clip in stored.later_clips],
    }


def _clip_row(clip: pb.Clip) -> dict[str, Any]:
    return {"address": clip.address, "start_s": clip.start_s, "end_s": clip.end_s}
