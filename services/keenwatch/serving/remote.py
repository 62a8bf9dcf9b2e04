"""A stage call across the cluster: one Arrow record batch in, and one out."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from contextvars import Context
from functools import cache, partial
from typing import Any, TypeVar, cast, get_args, get_type_hints

import pyarrow as pa
from opentelemetry.trace import SpanKind
from ray.serve.handle import DeploymentHandle

from keenwatch.core.errors import InputError
from keenwatch.core.telemetry import tracing
from keenwatch.core.telemetry.logs import log_to_stderr
from keenwatch.core.telemetry.observations import Observation, keep_for_callers, observe, take_unsent
from keenwatch.models.progress import BORROWING, Progress
from keenwatch.models.scheduler import batch_sizes
from keenwatch.models.tickets import Lapsed, QueueTicket, current_ticket, holding
from keenwatch.serving.environment import settle_garbage_collection
from keenwatch.serving.hooks import over_grpc
from keenwatch.serving.resend import answer, ask
from keenwatch.serving.vitals import Report, Vitals
from keenwatch.stages.arrow import from_bytes, to_bytes

Stage = TypeVar("Stage")

_WITHOUT_THE_MODEL = {"info"}  # A stage that is stuck still answers these.
# Megabytes of embeddings. Ray's object store shares them within a machine, where gRPC would copy them ten times.
_BULKY = {"encode"}


@cache
def _message_types(stage: type, method: str) -> tuple[Any, Any]:
    hints = get_type_hints(getattr(stage, method))
    return get_args(hints["requests"])[0], get_args(hints["return"])[0]


class StageHost:
    """The replica's side."""

    def __init__(self, stage: object, vitals: Vitals) -> None:
        self._stage, self._vitals = stage, vitals
        tracing.start(type(stage).__name__)
        log_to_stderr()
        keep_for_callers()
        settle_garbage_collection()

    async def check_health(self) -> None:
        """Serve replaces a replica when this raises, or goes unanswered."""
        self._vitals.check()

    async def report(self) -> Report:
        return self._vitals.report()

    async def call(
        self, method: str, batch: pa.Buffer, traceparent: str, ticket: QueueTicket
    ) -> tuple[pa.Buffer, list[Observation]] | Lapsed | InputError:
        """The results, and what has been measured here since the last answer."""
        request_type, result_type = _message_types(type(self._stage), method)  # type: ignore[arg-type]
        with tracing.continued(traceparent), tracing.span(method, SpanKind.SERVER), holding(ticket):
            try:
                async with nullcontext() if method in _WITHOUT_THE_MODEL else self._vitals.answering():
                    results = await getattr(self._stage, method)(from_bytes(batch, request_type))
            except InputError as error:
                return error  # Serve would put a traceback into its one line.
            while batch_sizes:
                observe("batch_size", batch_sizes.popleft(), type(self._stage).__name__)
            return to_bytes(results, result_type), take_unsent()
        assert ticket.lapse
        return ticket.lapse  # Serve would log it as an error if it were raised.


class StandIn:
    """The caller's side. It has the stage's own methods."""

    def __init__(self, stage: type, handle: DeploymentHandle[Any]) -> None:
        self._stage = stage
        self._call = over_grpc(handle).options(method_name="call")
        self._call_for_bulk = handle.options(method_name="call")
        self._report = over_grpc(handle).options(method_name="report")
        self.calls = Progress()

    async def report(self, patience_s: float) -> Report:
        """From any one replica."""
        return cast(Report, await ask(self._report.remote(), patience_s))

    def __getattr__(self, method: str) -> Callable[[Sequence[Any]], Awaitable[list[Any]]]:
        request_type, result_type = _message_types(self._stage, method)

        async def call(requests: Sequence[Any]) -> list[Any]:
            ticket, handle = current_ticket(), self._call_for_bulk if method in _BULKY else self._call
            send = partial(handle.remote, method, to_bytes(requests, request_type), tracing.traceparent(), ticket)
            # Outside the context of the request that Serve is answering. Inside a gRPC one, Serve would copy the
            # client's token into each call, and inside an HTTP one it would not unpack the answer.
            with self.calls.working(), BORROWING.working():
                answered = await asyncio.create_task(answer(send), context=Context())
            if method not in _WITHOUT_THE_MODEL:
                self.calls.advance()
            if isinstance(answered, Lapsed | InputError):
                raise answered
            ticket.begin()
            batch, observations = answered
            for name, value, labels in observations:
                observe(name, value, *labels)
            return from_bytes(batch, result_type)

        return call


def remote(stage: type[Stage], handle: DeploymentHandle[Any]) -> Stage:
    return cast(Stage, StandIn(stage, handle))
