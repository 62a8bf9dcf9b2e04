"""An incident as clients hear of it."""

import uuid

from keenwatch.analysis.job import Job
from keenwatch.core.methods.incidents import Episode
from keenwatch.core.methods.see import sigmoid
from keenwatch_client.v1 import keenwatch_pb2 as pb


class Incident:
    def __init__(self, job: Job, episode: Episode, rule: str = "") -> None:
        self._job = job
        self.episode = episode
        self.message = pb.Incident(id=uuid.uuid4().hex, rule=rule, verdict=pb.Incident.VERDICT_UNREVIEWED)

    @property
    def stands(self) -> bool:
        return self.message.verdict != pb.Incident.VERDICT_DISMISSED

    async def announce(self, change: "pb.IncidentUpdate.Change.ValueType") -> None:
        message, episode = self.message, self.episode
        message.start_s, message.end_s, message.opened_s = episode.start_s, episode.end_s, episode.opened_s
        message.peak = sigmoid(episode.peak)
        await self._job.emit(incident_update=pb.IncidentUpdate(change=change, incident=message))
