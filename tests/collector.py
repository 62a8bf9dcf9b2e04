"""The receiving end of OTLP over gRPC."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import add_TraceServiceServicer_to_server


class Collector:
    def __init__(self):
        self.spans = []
        self.server = grpc.server(ThreadPoolExecutor(1))
        add_TraceServiceServicer_to_server(self, self.server)
        self.url = f"http://127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def Export(self, request, context):
        for group in request.resource_spans:
            (service,) = (a.value.string_value for a in group.resource.attributes if a.key == "service.name")
            self.spans += [
                SimpleNamespace(
                    service=service,
                    name=span.name,
                    trace=span.trace_id.hex(),
                    id=span.span_id,
                    parent=span.parent_span_id,
                    start_s=span.start_time_unix_nano / 1e9,
                    seconds=(span.end_time_unix_nano - span.start_time_unix_nano) / 1e9,
                )
                for scope in group.scope_spans
                for span in scope.spans
            ]
        return otlp.ExportTraceServiceResponse()

    def of(self, trace, name=None):
        return [span for span in self.spans if span.trace == trace and name in (None, span.name)]
