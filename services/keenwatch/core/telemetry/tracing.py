"""One trace for each decision and each review. Nothing is exported until an `OTEL_*` variable says where to."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, Link, NoOpTracer, Span, SpanKind, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import AttributeValue

JOIN_S = 600  # A call can last for months, and its caller's trace must not.

_W3C = TraceContextTextMapPropagator()
_tracer: Tracer = NoOpTracer()
_caller: ContextVar[Span] = ContextVar("caller", default=INVALID_SPAN)


def start(role: str) -> None:
    """Makes this process the service `keenwatch-ROLE`."""
    global _tracer
    if not _otlp("ENDPOINT") or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return
    from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
    from opentelemetry.sdk.resources import SERVICE_NAME, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = f"{os.environ.get('OTEL_SERVICE_NAME') or 'keenwatch'}-{role.lower()}"
    provider = TracerProvider(resource=Resource.create({SERVICE_NAME: name}))
    exporter = over_http.OTLPSpanExporter() if _otlp("PROTOCOL") == "http/protobuf" else over_grpc.OTLPSpanExporter()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    _tracer = provider.get_tracer("keenwatch")


def _otlp(setting: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{setting}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{setting}")


def called_by(headers: Iterable[tuple[str, str]]) -> None:
    """Jobs that this task goes on to make join the trace that a call's headers name."""
    _caller.set(trace.get_current_span(_W3C.extract(dict(headers), Context())))


@dataclass(frozen=True)
class Traces:
    """Starts a stream's traces. At first they are part of its caller's, and later they only link to it."""

    stream: str
    caller: Span = field(default_factory=_caller.get)
    since_s: float = field(default_factory=time.monotonic)

    @contextmanager
    def new(self, name: str, start_s: float | None = None) -> Iterator[Span]:
        joins = time.monotonic() - self.since_s < JOIN_S
        parent = trace.set_span_in_context(self.caller if joins else INVALID_SPAN, Context())
        caller = self.caller.get_span_context()
        links = [Link(caller)] if caller.is_valid and not joins else []
        attributes = {"keenwatch.stream": self.stream}
        with _tracer.start_as_current_span(name, parent, SpanKind.INTERNAL, attributes, links, _ns(start_s)) as root:
            try:
                yield root
            except Exception as error:  # It is logged further out, where the trace has ended.
                if identity := trace_id():
                    error.add_note(f"trace_id={identity}")
                raise


@contextmanager
def span(name: str, kind: SpanKind = SpanKind.INTERNAL, **attributes: AttributeValue) -> Iterator[None]:
    """A step of the current trace. Outside any, it starts none."""
    with trace.use_span(begin(name, kind=kind), end_on_exit=True) as step:
        step.set_attributes({f"keenwatch.{key}": value for key, value in attributes.items()})
        yield


def begin(name: str, start_s: float | None = None, kind: SpanKind = SpanKind.INTERNAL) -> Span:
    """Like `span`, for a step that its caller ends."""
    if not trace.get_current_span().get_span_context().is_valid:
        return INVALID_SPAN
    return _tracer.start_span(name, kind=kind, start_time=_ns(start_s))


def elapsed(name: str, start_s: float, end_s: float) -> None:
    begin(name, start_s).end(_ns(end_s))


def traceparent() -> str:
    """The current span as text, for `continued` in another task or process. Empty outside any trace."""
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier.get("traceparent", "")


def continued(parent: str) -> AbstractContextManager[Span]:
    return trace.use_span(trace.get_current_span(_W3C.extract({"traceparent": parent}, Context())))


def trace_id() -> str:
    context = trace.get_current_span().get_span_context()
    return trace.format_trace_id(context.trace_id) if context.is_valid else ""


def _ns(time_s: float | None) -> int | None:
    return None if time_s is None else int(time_s * 1e9)
