import logging

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from keenwatch.core.telemetry import tracing
from keenwatch.core.telemetry.exposition import Exposition
from keenwatch.core.telemetry.logs import log_to_stderr
from keenwatch.core.telemetry.readings import Readings
from keenwatch_client.v1 import keenwatch_pb2 as pb
from scripted import service, watch

CALLER = "ab" * 16


@pytest.fixture
def finished(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_tracer", provider.get_tracer("test"))
    return lambda name: [span for span in exporter.get_finished_spans() if span.name == name]


async def test_a_long_call_only_links_to_its_callers_trace(finished, monkeypatch):
    monkeypatch.setattr(tracing, "JOIN_S", 0)
    tracing.called_by([("traceparent", f"00-{CALLER}-{'cd' * 8}-01")])
    await watch(service(), [-3, 3, -3])
    roots = finished("decision") + finished("review")
    assert len({span.context.trace_id for span in roots}) == len(roots) == 4
    assert all(span.parent is None and span.links[0].context.trace_id == int(CALLER, 16) for span in roots)


async def test_a_malformed_traceparent_is_ignored(finished):
    tracing.called_by([("traceparent", "nonsense"), ("other-bin", b"\xff")])
    await watch(service(), [-3])
    assert [span.parent for span in finished("decision")] == [None]


def test_logs_name_the_trace_inside_it_and_after_it_has_failed(finished, capsys, monkeypatch):
    logger = logging.getLogger("keenwatch")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)
    log_to_stderr()
    try:
        with tracing.Traces("door").new("decision"):
            logger.warning("inside")
            raise ValueError("broken")
    except ValueError:
        logger.exception("outside")
    mark = f"trace_id={finished('decision')[0].context.trace_id:032x}"
    inside, outside = capsys.readouterr().err.split("\n", 1)
    assert inside.endswith(f"inside {mark}") and mark in outside


def test_nothing_is_exported_without_an_endpoint(monkeypatch):
    for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    tracing.start("Coordinator")
    with tracing.Traces("door").new("decision") as span:
        assert not span.is_recording()


def test_one_page_holds_every_coordinator_and_names_stay_text():
    def snapshot(under_1, under_2):
        buckets = {"1.0": under_1, "2.0": under_2, "+Inf": under_2}
        rows = "".join(f'keenwatch_x_bucket{{le="{bound}"}} {count}\n' for bound, count in buckets.items())
        return f"# TYPE keenwatch_x histogram\n{rows}keenwatch_x_count {under_2}\nkeenwatch_x_sum 5\n".encode()

    status = pb.GetStatusResponse(parts=[pb.Part(name='a"}\n', error="down")])
    page = Exposition({"a": snapshot(4, 4), "b": snapshot(1, 6)}, status, [], {}).text().decode()
    readings = Readings(page)
    assert readings.by("coordinator", "x_count") == {"a": 4, "b": 6}
    assert (readings.mean("x"), readings.quantile(0.25, "x"), readings.quantile(0.9, "x")) == (1, 0.5, 1.8)
    assert readings.by("part", "part_up") == {'a"}\n': 0}
    assert readings.quantile(0.5, "absent") is None
