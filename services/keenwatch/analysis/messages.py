"""The edge between the analysis's own records and the API's protobuf messages."""

from typing import Any, cast

from keenwatch.analysis.events import HealthChange, IncidentChange, PublicEvent, Unscored
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.core.findings import findings_of, write_findings
from keenwatch.core.incident import Incident, Verdict
from keenwatch.core.methods.incidents import Episode
from keenwatch.core.methods.see import logit, sigmoid
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb


def event_fields(event: PublicEvent) -> dict[str, Any]:
    """Of a `pb.Event`."""
    match event:
        case Scored():
            return {"decision": _decision(event)}
        case Unscored(start_s, end_s, reason):
            return {"decision": {"start_s": start_s, "end_s": end_s, "status": f"STATUS_{reason.upper()}"}}
        case IncidentChange(change, incident):
            return {"incident_update": {"change": f"CHANGE_{change.upper()}", "incident": incident_message(incident)}}
        case HealthChange(time_s, state):
            return {"health": {"time_s": time_s, "state": f"STATE_{state.upper()}"}}


def _decision(scored: Scored) -> pb.Decision:
    return pb.Decision(
        start_s=scored.window.start_s,
        end_s=scored.window.end_s,
        margins=scored.margins,
        score=scored.score,
        probability=sigmoid(scored.score),
        status=pb.Decision.STATUS_REUSED if scored.reused else pb.Decision.STATUS_SCORED,
        changed_by_mark=scored.is_marked,
        sequence=scored.window.shown[-1].frame,
    )


def incident_message(incident: Incident) -> pb.Incident:
    episode = incident.episode
    message = pb.Incident(
        id=incident.id,
        start_s=episode.start_s,
        end_s=episode.end_s,
        opened_s=episode.opened_s,
        peak=sigmoid(episode.peak),
        verdict=pb.Incident.Verdict.Value(f"VERDICT_{incident.verdict.upper()}"),
        rule=incident.rule,
        kind=incident.kind,
    )
    write_findings(message, incident.findings)
    return message


def incident_of(message: pb.Incident) -> Incident:
    episode = Episode(message.start_s, message.end_s, message.opened_s, logit(message.peak))
    verdict = cast(Verdict, enum_word(message, "verdict"))
    return Incident(episode, message.rule, message.id, verdict, findings_of(message), message.kind)
