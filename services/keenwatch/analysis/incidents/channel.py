"""One series of scores, the profile's or a rule's: it opens and closes incidents, and says which need a review."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from keenwatch.analysis.events import IncidentChange
from keenwatch.analysis.incidents.evidence import Evidence
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.analysis.spec import StreamSpec
from keenwatch.core.incident import Incident
from keenwatch.core.methods.incidents import Episode, IncidentTracker
from keenwatch.core.methods.see import sigmoid
from keenwatch.core.stream_state import IncidentProgress, StreamState


@dataclass(frozen=True)
class ReviewRequest:
    channel: "Channel"
    evidence: Evidence
    incident: Incident | None
    """None for a near miss: scores just under the alarm level, which a second look may turn into an incident."""


Outcome = IncidentChange | ReviewRequest


class Channel:
    def __init__(self, spec: StreamSpec, rule: str, state: StreamState) -> None:
        self._rule = rule
        self._is_reviewed = not spec.scores_only
        self._settings, self._hold_s = spec.profile.review, spec.profile.incidents.hold_s
        self._tracker = IncidentTracker(spec.profile.incidents)
        self._recent: deque[Scored] = deque()
        self._reviewed_surrogate = self._reviewed_s = self._now_s = 0.0
        self._last_opened_s = self._last_near_miss_s = -math.inf
        self._finished = False
        self.incident: Incident | None = None
        """The open one."""
        for incident in state.incidents:
            if incident.rule == rule:
                self._resume(incident.copy(), state.progress.get(incident.id))

    @property
    def progress(self) -> IncidentProgress:
        assert self.incident
        return IncidentProgress(self.incident.episode.end_s, self.incident.episode.peak, self._reviewed_surrogate)

    def step(self, scored: Scored) -> Iterator[Outcome]:
        self._now_s = scored.window.end_s
        self._recent.append(scored)
        while self._recent[0].window.end_s < self._kept_since_s:
            self._recent.popleft()
        opened, closed = self._tracker.step(scored.window.start_s, self._now_s, scored.scores[self._rule])
        if opened:
            yield self._open(Incident(opened, self._rule))
        if closed:
            yield from self._close()
        elif self.incident is None:
            yield from self._near_miss()
        elif self._now_s - self._reviewed_s >= self._settings.stretch_s:
            yield from self._review_if_stronger(self.incident)

    def finish(self) -> Iterator[Outcome]:
        self._finished = True
        if self._tracker.finish():
            yield from self._close()

    def admit(self, second: Evidence, first: Evidence) -> list[IncidentChange]:
        """Makes an incident of a near miss that a `second` look has confirmed."""
        if first.end_s <= self._last_opened_s <= first.end_s + self._hold_s:
            return []  # The same event has raised an incident by itself meanwhile.
        episode = Episode(first.start_s, first.end_s, self._now_s, second.peak.scores[self._rule])
        incident = Incident(episode, self._rule, verdict="confirmed")
        if self.incident or self._finished or self._now_s >= first.end_s + self._hold_s:
            return [IncidentChange("opened", incident), IncidentChange("closed", incident)]
        self._tracker.open = episode
        return [self._open(incident, second.surrogate)]

    @property
    def _kept_since_s(self) -> float:
        """Enough to hold every stretch since the last review, however many windows have been dropped since."""
        stretch_s = self._settings.stretch_s
        if self.incident is None:
            return self._now_s - stretch_s
        return min(self._now_s - 2 * stretch_s - self._hold_s, self._reviewed_s)

    def _resume(self, incident: Incident, progress: IncidentProgress | None) -> None:
        episode = self._tracker.open = incident.episode
        self.incident, self._last_opened_s, self._reviewed_s = incident, episode.opened_s, episode.start_s
        if progress:
            episode.end_s, episode.peak = progress.end_s, progress.peak
            if incident.verdict != "unreviewed":  # Otherwise its review was lost with its owner.
                self._reviewed_surrogate = progress.reviewed_surrogate

    def _open(self, incident: Incident, surrogate: float = 0.0) -> IncidentChange:
        self.incident, self._last_opened_s = incident, self._now_s
        self._reviewed_surrogate, self._reviewed_s = surrogate, incident.episode.start_s
        return IncidentChange("opened", incident)

    def _close(self) -> Iterator[Outcome]:
        assert self.incident
        incident, self.incident = self.incident, None
        yield IncidentChange("closed", incident)
        yield from self._review_if_stronger(incident)
        self._recent.clear()

    def _evidence(self, kept: Sequence[Scored]) -> Evidence:
        return Evidence.among(kept, self._rule, self._settings.stretch_s)

    def _review_if_stronger(self, incident: Incident) -> Iterator[ReviewRequest]:
        """For a new incident, or one that has become clearly stronger since its last review."""
        self._reviewed_s = self._now_s
        # The quiet tail that only keeps an incident open would dilute its surrogate.
        alarming = [s.window.end_s for s in self._recent if s.scores[self._rule] > 0]
        if not self._is_reviewed or not alarming:
            return
        evidence = self._evidence([s for s in self._recent if alarming[0] <= s.window.end_s <= alarming[-1]])
        if evidence.surrogate > self._reviewed_surrogate + self._settings.stream_margin:
            self._reviewed_surrogate = evidence.surrogate
            yield ReviewRequest(self, evidence, incident)

    def _near_miss(self) -> Iterator[ReviewRequest]:
        due = self._now_s - self._last_near_miss_s >= self._settings.near_miss_every_s
        if not (self._is_reviewed and self._settings.second_look and due):
            return
        run: list[Scored] = []
        for scored in reversed(self._recent):
            if sigmoid(scored.scores[self._rule]) < 0.5 - self._settings.stream_margin:
                break
            run.insert(0, scored)
        if len(run) >= 2:
            self._last_near_miss_s = self._now_s
            yield ReviewRequest(self, self._evidence(run), None)
