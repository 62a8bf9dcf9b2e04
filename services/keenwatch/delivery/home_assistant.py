"""The retained MQTT messages that describe Keenwatch and its cameras to Home Assistant."""

import json
from typing import Any

from keenwatch.config.targets import Mqtt

_CAMERA_ENTITIES: dict[str, tuple[str, str, dict[str, str]]] = {
    "alarm": ("binary_sensor", "state_topic", {"device_class": "safety"}),
    "state": ("sensor", "state_topic", {}),
    "kind": ("sensor", "state_topic", {}),
    "snapshot": ("image", "image_topic", {"content_type": "image/jpeg"}),
    "notifications": ("switch", "state_topic", {}),
}
NO_KIND = "none"


def status_topic(mqtt: Mqtt) -> str:
    return f"{mqtt.prefix}/status"


def camera_topic(mqtt: Mqtt, camera: str, entity: str) -> str:
    return f"{mqtt.prefix}/cameras/{camera}/{entity}"


def command_topic(mqtt: Mqtt, camera: str) -> str:
    """Of the switch for the camera's notifications."""
    return f"{camera_topic(mqtt, camera, 'notifications')}/set"


def camera_discovery(mqtt: Mqtt, camera: str) -> dict[str, str]:
    """Payloads by topic."""
    device = {"identifiers": [f"{mqtt.prefix}/cameras/{camera}"], "name": camera, "manufacturer": "Keenwatch"}
    entities = []
    for name, (component, key, more) in _CAMERA_ENTITIES.items():
        command = {"command_topic": command_topic(mqtt, camera)} if component == "switch" else {}
        fields = {key: camera_topic(mqtt, camera, name), **command, **more}
        entities.append(_entity(mqtt, component, f"{camera}_{name}", name, fields, device))
    return dict(entities)


def camera_topics(mqtt: Mqtt, camera: str) -> list[str]:
    return [*camera_discovery(mqtt, camera), *(camera_topic(mqtt, camera, entity) for entity in _CAMERA_ENTITIES)]


def storage_messages(mqtt: Mqtt, *, failing: bool) -> dict[str, str]:
    topic, device = f"{mqtt.prefix}/storage_problem", {"identifiers": [mqtt.prefix], "name": "Keenwatch"}
    fields = {"state_topic": topic, "device_class": "problem"}
    return dict([_entity(mqtt, "binary_sensor", "storage", "storage", fields, device), (topic, switch(failing))])


def switch(on: bool) -> str:
    return "ON" if on else "OFF"


def _entity(
    mqtt: Mqtt, component: str, object_id: str, name: str, fields: dict[str, str], device: dict[str, Any]
) -> tuple[str, str]:
    identity = {"name": name.capitalize(), "unique_id": f"{mqtt.prefix}/{object_id}", "device": device}
    config = {**identity, **fields, "availability_topic": status_topic(mqtt), "qos": 1}
    return f"{mqtt.discovery_prefix}/{component}/{mqtt.prefix}/{object_id}/config", json.dumps(config)
