"""The whole system's metrics as one page, so that it does not matter which Coordinator a scrape reaches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb


@dataclass(frozen=True)
class Exposition:
    snapshots: Mapping[str, bytes]
    """By Coordinator."""
    status: pb.GetStatusResponse
    cameras: Sequence[pb.Camera]
    replicas: Mapping[str, int]

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._counted()
        parts = self.status.parts
        states = (((c.name, enum_word(c, "state")), 1) for c in self.cameras)
        yield _gauge("camera_state", "1 for the state that a camera is in.", ["camera", "state"], states)
        yield _gauge("part_up", "Whether a part works.", ["part"], (([p.name], not p.error) for p in parts))
        yield _gauge("part_waiting", "Writes or updates that wait.", ["part"], (([p.name], p.waiting) for p in parts))
        refused = (([p.name], p.set_aside) for p in parts)
        yield _gauge("part_set_aside", "Updates that a target has refused for good.", ["part"], refused)
        yield _gauge("replicas", "Running replicas.", ["stage"], (([name], n) for name, n in self.replicas.items()))

    def _counted(self) -> Iterable[Metric]:
        """Never summed here: a total that fell when a Coordinator left would look like a counter's reset."""
        families: dict[str, Metric] = {}
        for coordinator, snapshot in self.snapshots.items():
            for family in text_string_to_metric_families(snapshot.decode()):
                merged = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                for sample in family.samples:
                    merged.add_sample(sample.name, sample.labels | {"coordinator": coordinator}, sample.value)
        return families.values()


def _gauge(name: str, meaning: str, labels: list[str], rows: Iterable[tuple[Sequence[str], float]]) -> Metric:
    gauge = GaugeMetricFamily(f"keenwatch_{name}", meaning, labels=labels)
    for values, value in rows:
        gauge.add_metric(values, value)
    return gauge
