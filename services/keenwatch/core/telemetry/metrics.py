"""What a Coordinator counts. It times the other stages too, so that they need no port of their own."""

import time
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics, generate_latest

from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb

disable_created_metrics()  # type: ignore[no-untyped-call]

_REGISTRY = CollectorRegistry()
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 30, 60)
_counter = partial(Counter, namespace="keenwatch", registry=_REGISTRY)
_gauge = partial(Gauge, namespace="keenwatch", registry=_REGISTRY)
_histogram = partial(Histogram, namespace="keenwatch", registry=_REGISTRY, buckets=_SECONDS)

decision_delay = _histogram("decision_delay_seconds", "From a live frame's arrival to its decision.")
alert_delay = _histogram("alert_delay_seconds", "From a frame's arrival to a target taking its alert.", ["target"])
stage_time = _histogram("stage_seconds", "A call to a stage, with its wait there.", ["stage", "method"])
stage_calls = _gauge("stage_queue_depth", "Calls that a stage has yet to answer.", ["stage"])
stage_errors = _counter("stage_errors", "Calls to a stage that failed.", ["stage"])
batch_size = _histogram("batch_size", "Inputs to one step of a model.", ["stage"], buckets=(1, 2, 4, 8, 16, 32))
embeddings = _counter("embedding_cache", "Frames that were already encoded (hit), or not (miss).", ["result"])
decisions = _counter("decisions", "Windows, by what became of them.", ["status"])
incidents = _counter("incidents", "Incidents opened.")

# A series that first appears at 1 has no rate, which would hide the first drop or error from an alert rule.
for _status in ("scored", "reused", "dropped", "gap"):
    decisions.labels(_status)
for _result in ("hit", "miss"):
    embeddings.labels(_result)


def count(event: pb.Event, *, is_live: bool) -> None:
    if event.HasField("decision"):
        decisions.labels(enum_word(event.decision, "status")).inc()
        if is_live and event.cause.arrived_s:
            decision_delay.observe(time.time() - event.cause.arrived_s)
    elif event.incident_update.change == pb.IncidentUpdate.CHANGE_OPENED:
        incidents.inc()


def count_delivery(target: str, update: pb.Update) -> None:
    if update.incident.change == pb.IncidentUpdate.CHANGE_OPENED and update.cause.arrived_s:
        alert_delay.labels(target).observe(time.time() - update.cause.arrived_s)


def snapshot() -> bytes:
    return generate_latest(_REGISTRY)
