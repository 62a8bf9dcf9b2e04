"""One series of scores, the profile's or a rule's: it opens and closes incidents, and says which need a review."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from keenwatch.analysis.events import IncidentChange
from keenwatch.analysis.incidents.evidence import Evidence
from keenwatch.analysis.incidents.reviewer import has_second_look
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.analysis.spec import StreamSpec
from keenwatch.core.incident import UNKNOWN_KIND, Incident
from keenwatch.core.methods.incidents import Episode, IncidentTracker, TrackerState
from keenwatch.core.methods.see import sigmoid
from keenwatch.core.modes import Mode
from keenwatch.core.stream_state import ChannelState, StreamState

_STRONGER = 1.0
_MOMENTS = 8
_WINDOWS_OF_A_NEW_KIND = 2  # One alone is often the same event, seen badly.


@dataclass
class ReviewRequest:
    channel: "Channel"
    evidence: Evidence
    incident: Incident | None
    """None for a near miss: scores just under the alarm level, which a second look may turn into an incident."""
    tags: tuple[str, ...] = ()
    """Where they are known already."""


Outcome = IncidentChange | ReviewRequest


class Channel:
    def __init__(self, spec: StreamSpec, rule: str, state: StreamState) -> None:
        self.rule = rule
        self._is_reviewed, self._has_caller = not spec.scores_only, spec.mode is not Mode.CAMERA
        self._settings, self._hold_s = spec.profile.review, spec.profile.incidents.hold_s
        left = state.channels.get(rule, ChannelState(TrackerState()))
        own, hysteresis = spec.camera.rules.get(rule), spec.profile.incidents
        self.needs_questions = own is None or spec.profile.asks_with_questions(own)
        """Otherwise its incident is no reason to ask them. A parked car's may last all day."""
        self._has_second_look = has_second_look(spec, rule)
        if own and own.object:  # A better view of an object is no new event.
            hysteresis = replace(hysteresis, rise=math.inf)
        self._tracker = IncidentTracker(hysteresis, left.tracker)
        self._recent: deque[Scored] = deque()
        self._reviewed: tuple[float, float] | None = None
        self._reviewed_kinds = set(left.reviewed_kinds)
        self._reviewed_s = self._now_s = 0.0
        self._last_opened_s = self._last_near_miss_s = -math.inf
        self._finished = self._is_false = False
        self.incident = next((incident.copy() for incident in state.incidents if incident.rule == rule), None)
        """The open one."""
        if self.incident:
            self._resume(self.incident, left)
        elif left.incident_id:  # A person ended it while the stream had no owner.
            self._tracker.end_as_false()

    @property
    def state(self) -> ChannelState | None:
        if self.incident:
            episode, kinds = replace(self.incident.episode), tuple(self._reviewed_kinds)
            return ChannelState(self._tracker.state, self.incident.id, episode, self._reviewed, kinds)
        return ChannelState(self._tracker.state) if self._tracker.state.floor else None

    def step(self, scored: Scored) -> Iterator[Outcome]:
        if self._is_false and self._tracker.end_as_false():
            yield from self._close()
        if self.rule in scored.arrivals and self.incident and self._tracker.finish():
            yield from self._close()
        self._now_s = scored.window.end_s
        opened, closed = self._tracker.step(scored.window.start_s, self._now_s, scored.scores[self.rule])
        if closed:
            yield from self._close()
        self._recent.append(scored)
        while self._recent[0].window.end_s < self._kept_since_s:
            self._recent.popleft()
        if opened:
            self._recent = deque([scored])  # What came before is no part of this event.
            yield self._open(self._new_incident(opened, scored))
        elif self.incident:
            self._remember(self.incident, scored)
        if self.incident is None:
            yield from self._near_miss()
        elif self._now_s - self._reviewed_s >= self._settings.stretch_s:
            yield from self._review_if_stronger(self.incident)

    def gap(self, seconds: float) -> Iterator[Outcome]:
        if self._tracker.gap(seconds):
            yield from self._close()

    def end_as_false(self, incident_id: str) -> None:
        self._is_false |= self.incident is not None and self.incident.id == incident_id

    def finish(self) -> Iterator[Outcome]:
        self._finished = True
        if self._tracker.finish():
            yield from self._close()

    def admit(self, second: Evidence, first: Evidence) -> list[IncidentChange]:
        """Makes an incident of a near miss that a `second` look has confirmed."""
        if first.end_s <= self._last_opened_s <= first.end_s + self._hold_s:
            return []  # The same event has raised an incident by itself meanwhile.
        episode = Episode(first.start_s, first.end_s, self._now_s, second.peak.scores[self.rule])
        incident = self._new_incident(episode, first.peak)
        incident.verdict = "confirmed"
        if self.incident or self._finished or self._now_s >= first.end_s + self._hold_s:
            return [IncidentChange("opened", incident), IncidentChange("closed", incident)]
        self._tracker.open = episode
        return [self._open(incident, second)]

    @property
    def _kept_since_s(self) -> float:
        """Enough to hold every stretch since the last review, however many windows have been dropped since."""
        stretch_s = self._settings.stretch_s
        if self.incident is None:
            return self._now_s - stretch_s
        return min(self._now_s - 2 * stretch_s - self._hold_s, self._reviewed_s)

    def _resume(self, incident: Incident, left: ChannelState) -> None:
        if left.episode and left.incident_id == incident.id:
            incident.episode = replace(left.episode)
            # A review that was lost with its owner is done late, but a caller hears only of its session's.
            if incident.verdict != "unreviewed" or not self._has_caller:
                self._reviewed = left.reviewed
        self._tracker.open = incident.episode
        self._last_opened_s, self._reviewed_s = incident.episode.opened_s, incident.episode.start_s

    def _new_incident(self, episode: Episode, scored: Scored) -> Incident:
        incident = Incident(episode, self.rule, kind=self.rule or scored.kind or UNKNOWN_KIND)
        self._remember(incident, scored)
        return incident

    def _remember(self, incident: Incident, scored: Scored) -> None:
        """The incident takes the kind of its strongest window, and keeps its strongest moments for a mark."""
        score = scored.scores[self.rule]
        if score >= incident.episode.peak and not self.rule:
            incident.kind = scored.kind or incident.kind
        if scored.moment and (not incident.moments or (score > 0 and not scored.reused)):
            ranked = sorted((*incident.moments, (score, scored.moment)), key=lambda pair: -pair[0])
            incident.moments = tuple(ranked[:_MOMENTS])

    def _open(self, incident: Incident, reviewed: Evidence | None = None) -> IncidentChange:
        self.incident, self._last_opened_s, self._reviewed_kinds = incident, self._now_s, set()
        self._reviewed, self._reviewed_s = reviewed.strength if reviewed else None, incident.episode.start_s
        return IncidentChange("opened", incident)

    def _close(self) -> Iterator[Outcome]:
        assert self.incident
        incident, self.incident, self._is_false = self.incident, None, False
        yield IncidentChange("closed", incident)
        yield from self._review_if_stronger(incident)
        self._recent.clear()

    def _evidence(self, kept: Sequence[Scored]) -> Evidence:
        return Evidence.among(kept, self.rule, self._settings.stretch_s)

    def _review_if_stronger(self, incident: Incident) -> Iterator[ReviewRequest]:
        """For a new incident, or one that has become clearly stronger, or something else, since its last review."""
        self._reviewed_s = self._now_s
        # The quiet tail that only keeps an incident open would dilute its surrogate.
        alarming = [s.window.end_s for s in self._recent if s.scores[self.rule] > 0]
        if not self._is_reviewed or not alarming:
            return
        evidence = self._evidence([s for s in self._recent if alarming[0] <= s.window.end_s <= alarming[-1]])
        (surrogate, peak), (known_surrogate, known_peak) = evidence.strength, self._reviewed or (0, 0)
        # Probabilities flatten out near 1, where only the peak can still tell.
        if surrogate > known_surrogate + self._settings.stream_margin or peak > known_peak + _STRONGER:
            self._reviewed = max(surrogate, known_surrogate), max(peak, known_peak)
            self._reviewed_kinds |= {scored.kind for scored in evidence.kept}
            yield ReviewRequest(self, evidence, incident)
        elif other := self._of_a_new_kind():
            self._reviewed_kinds.add(other[0].kind)
            yield ReviewRequest(self, self._evidence(other), incident)

    def _of_a_new_kind(self) -> list[Scored]:
        """A fight beside a person who is down need not score any higher, and is still news."""
        alarming = [s for s in self._recent if s.scores[self.rule] > 0 and s.kind and not self.rule]
        runs = [list(run) for kind, run in groupby(alarming, lambda s: s.kind) if kind not in self._reviewed_kinds]
        return next((run for run in runs if len(run) >= _WINDOWS_OF_A_NEW_KIND), [])

    def _near_miss(self) -> Iterator[ReviewRequest]:
        due = self._now_s - self._last_near_miss_s >= self._settings.near_miss_every_s
        if self._tracker.state.floor or not (self._is_reviewed and self._has_second_look and due):
            return
        run: list[Scored] = []
        for scored in reversed(self._recent):
            if sigmoid(scored.scores[self.rule]) < 0.5 - self._settings.stream_margin:
                break
            run.insert(0, scored)
        if len(run) >= 2:
            self._last_near_miss_s = self._now_s
            yield ReviewRequest(self, self._evidence(run), None)
