"""What every session on a Coordinator runs with."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from keenwatch.analysis.service import Service
from keenwatch.analysis.session import Session
from keenwatch.analysis.sink import Step, Work
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.settings import Settings
from keenwatch.coordinator.evidence_writer import EvidenceWriter
from keenwatch.coordinator.marks import MarkRelay
from keenwatch.coordinator.recorder import Recorder
from keenwatch.coordinator.stage_health import StageHealth
from keenwatch.store.leases import Lease
from keenwatch.store.store import Store
from keenwatch_client.v1 import keenwatch_pb2 as pb


@dataclass(frozen=True)
class SessionHost:
    settings: Settings
    service: Service
    store: Store
    evidence_writer: EvidenceWriter
    marks: MarkRelay
    stage_health: StageHealth

    def recorder(self, spec: StreamSpec, stream: pb.Stream, lease: Lease) -> Recorder:
        return Recorder(self.store.journal, self.evidence_writer, self.settings, spec, stream, lease)

    @asynccontextmanager
    async def running(
        self, session: Session, work: Work, pulse_s: float | None = None
    ) -> AsyncIterator[AsyncIterator[Step]]:
        """The session's steps. Leaving this stops the work."""
        async with self.marks.reaching(session), aclosing(session.sink.steps(work, pulse_s)) as steps:
            yield steps
