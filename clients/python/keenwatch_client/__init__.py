"""Python client for a Keenwatch server. It needs neither torch nor Ray."""

from keenwatch_client.client import AsyncClient, Client
from keenwatch_client.frames import Frame
from keenwatch_client.results import Results
from keenwatch_client.v1.keenwatch_pb2 import Event, Point, Region, Rule, Zone

__all__ = ["AsyncClient", "Client", "Event", "Frame", "Point", "Region", "Results", "Rule", "Zone"]
