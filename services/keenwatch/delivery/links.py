"""Addresses of the console's pages, as a person elsewhere would open them."""

import socket
from urllib.parse import quote

from keenwatch.config.settings import Settings
from keenwatch_client.v1 import keenwatch_pb2 as pb


class Links:
    def __init__(self, settings: Settings) -> None:
        self.console = (settings.public_url or _own_address(settings)).rstrip("/")
        self.incidents = f"{self.console}/incidents"

    def incident(self, incident_id: str) -> str:
        return f"{self.incidents}/{quote(incident_id, safe='')}"

    def camera(self, name: str) -> str:
        return f"{self.console}/cameras/{quote(name, safe='')}"

    def of(self, update: pb.Update) -> str:
        """Empty for an update that is not an incident's."""
        return self.incident(update.incident.incident.incident.id) if update.HasField("incident") else ""


def _own_address(settings: Settings) -> str:
    host = settings.host
    name = socket.gethostname() if host.is_unspecified else f"[{host}]" if host.version == 6 else str(host)
    return f"{'https' if settings.tls else 'http'}://{name}:{settings.http_port}"
