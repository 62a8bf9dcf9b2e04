"""A review, as URF-HVAA has it: tags, a second look where the scores are doubtful, boxes and a description."""

from collections.abc import Sequence

from keenwatch.analysis.incidents.evidence import Evidence
from keenwatch.analysis.incidents.explanation import Explainer
from keenwatch.analysis.scoring.scorer import Scorer
from keenwatch.analysis.spec import StreamSpec
from keenwatch.core.incident import Finding, Incident, merged_findings
from keenwatch.core.methods.intratr import is_doubtful
from keenwatch.core.priorities import Priority
from keenwatch.core.stream_state import StreamState
from keenwatch.stages.building import Stages


def has_second_look(spec: StreamSpec, rule: str) -> bool:
    """It asks the questions again, so it can judge only a score that is their answer and nothing more."""
    own = spec.camera.rules.get(rule)
    is_a_question = own is None or (spec.profile.asks_with_questions(own) and not (own.for_s or own.sensitivity))
    return spec.profile.review.second_look and is_a_question


class Reviewer:
    def __init__(self, spec: StreamSpec, stages: Stages) -> None:
        self._spec, self._stages = spec, stages
        self._settings = spec.profile.review
        self._explainer = Explainer(spec, stages)

    async def review(
        self, incident: Incident, evidence: Evidence, priority: Priority, tags: tuple[str, ...] = ()
    ) -> None:
        """The incident changes only once all of it has succeeded."""
        tags = tags or await self._tags(evidence)
        surrogate, verdict = evidence.surrogate, incident.verdict
        doubtful = surrogate < 0.5 or is_doubtful(surrogate, evidence.probabilities, self._settings.margin)
        if verdict in ("unreviewed", "dismissed") and self._spec.profile.models.reviewer:
            shots = evidence.shots(self._settings.tag_frames)
            verdict = await self._explainer.reviewers_verdict(shots, tags, evidence.rule)
        elif verdict in ("unreviewed", "dismissed"):
            verdict, second_look = "described", has_second_look(self._spec, evidence.rule)
            if doubtful and second_look and tags:
                second = await self._second_look(evidence, tags, priority)
                verdict = "confirmed" if second.surrogate > 0.5 else "dismissed"
            elif second_look and surrogate <= 0.5:
                verdict = "dismissed"
        finding = Finding(evidence.start_s, evidence.end_s, tags)
        if verdict != "dismissed":
            finding = await self._explainer.complete(finding, evidence.shots)
        incident.verdict = verdict
        incident.findings = merged_findings(incident.findings, [finding])

    async def confirm_near_miss(
        self, evidence: Evidence, priority: Priority
    ) -> tuple[Evidence, tuple[str, ...]] | None:
        """The second look's evidence and its tags, if it finds an event."""
        if tags := await self._tags(evidence):
            second = await self._second_look(evidence, tags, priority)
            if second.surrogate > 0.5:
                return second, tags
        return None

    async def _tags(self, evidence: Evidence) -> tuple[str, ...]:
        shots = evidence.shots(self._settings.tag_frames)
        return await self._explainer.tags(shots, rule=evidence.rule, alarmed=max(evidence.probabilities) > 0.5)

    async def _second_look(self, evidence: Evidence, tags: Sequence[str], priority: Priority) -> Evidence:
        scorer = Scorer(self._spec, self._stages, StreamState(), tags)
        again = [await scorer.score_again(scored, priority) for scored in evidence.kept]
        return Evidence.among(again, evidence.rule, self._settings.stretch_s)
