"""One run of one stream, in any mode: samples in; decisions, incidents and the picture's health out to a sink."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace

from keenwatch.analysis.backlog import Backlog, Turn
from keenwatch.analysis.events import Event, HealthChange, IncidentChange, ReviewChange, Unscored
from keenwatch.analysis.incidents.channel import Channel, ReviewRequest
from keenwatch.analysis.incidents.review_queue import ReviewQueue
from keenwatch.analysis.incidents.reviewer import Reviewer
from keenwatch.analysis.scoring.scorer import Scorer
from keenwatch.analysis.search.embedding import model_of
from keenwatch.analysis.search.moments import MomentCutter
from keenwatch.analysis.sink import Sink
from keenwatch.analysis.spec import StreamSpec
from keenwatch.analysis.windows import WindowCutter
from keenwatch.core.marks import Mark
from keenwatch.core.methods.scene import HealthMonitor
from keenwatch.core.priorities import Priority
from keenwatch.core.stream_state import StreamState
from keenwatch.core.telemetry.tracing import Traces, elapsed
from keenwatch.models.tickets import QueueTicket, holding
from keenwatch.stages.building import Stages
from keenwatch.video.sampler import TOLERANCE_S, Sample


class Session:
    def __init__(self, spec: StreamSpec, stages: Stages, max_delay_s: float, state: StreamState) -> None:
        """It goes on from `state`."""
        self.spec, self.stages = spec, stages
        self.sink, self.traces = Sink(spec.name), Traces(spec.name)
        self._backlog = Backlog(spec, max_delay_s)
        self._health = HealthMonitor(state.health)
        self._scorer = Scorer(spec, stages, state)
        self._channels = [Channel(spec, rule, state) for rule in ("", *spec.camera.rules)]
        self._reviewer = Reviewer(spec, stages)
        self._reviews = ReviewQueue(spec, self.traces, self._review, self._leave_review)
        self._moments = MomentCutter(model_of(spec.profile))
        self._decided_s, self._place = state.decided_s, state.place
        self._on_event: Callable[[Event], None] = lambda _: None

    def snapshot(self) -> StreamState:
        return StreamState(
            basis=self.spec.basis,
            decided_s=self._decided_s,
            place=self._place,
            health=self._health.state,
            see=self._scorer.see,
            learned=self._scorer.learned,
            memory=self._scorer.memory,
            marks=self._scorer.marks,
            incidents=tuple(channel.incident.copy() for channel in self._channels if channel.incident),
            channels={channel.rule: state for channel in self._channels if (state := channel.state)},
            rules=self._scorer.rules.state,
        )

    def use_marks(self, marks: Sequence[Mark]) -> None:
        """They take the place of the earlier ones, from the next window on."""
        self._scorer.marks = tuple(marks)

    def end_as_false(self, incident_id: str) -> None:
        """A person has called the incident a false alarm. If it is open, it ends at the next decision."""
        for channel in self._channels:
            channel.end_as_false(incident_id)

    async def run(
        self,
        samples: AsyncIterator[Sample],
        *,
        on_window: Callable[[bool], None] = lambda _: None,
        on_event: Callable[[Event], None] = lambda _: None,
        on_scoring_end: Callable[[], None] = lambda: None,
    ) -> None:
        """Returns once every incident is closed and reviewed. `on_window` hears whether any window was dropped."""
        self._on_event = on_event
        receiving = asyncio.create_task(self._receive(samples, on_window))
        try:
            with holding(QueueTicket(self.spec.client)):
                async with asyncio.TaskGroup() as group:
                    reviewing = group.create_task(self._reviews.work())
                    async for item in self._backlog:
                        await (self._decide(item) if isinstance(item, Turn) else self._pass_over(item))
                    await receiving  # A bad frame ends the stream only after the decisions that came before it.
                    await self._announce([outcome for channel in self._channels for outcome in channel.finish()])
                    if last := self._moments.finish():
                        await self.sink.emit_message(moment=last)
                    on_scoring_end()
                    await self._reviews.join()
                    reviewing.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            receiving.cancel()
            await asyncio.gather(receiving, return_exceptions=True)

    async def _receive(self, samples: AsyncIterator[Sample], on_window: Callable[[bool], None]) -> None:
        cutter, cut_s = WindowCutter(self.spec.profile), self._decided_s
        try:
            async for sample in samples:
                if state := self._health.step(sample.time_s, sample.thumbnail):
                    await self._emit(HealthChange(sample.time_s, state))
                window = cutter.push(sample)
                if window and window.end_s > cut_s + TOLERANCE_S:
                    if window.start_s < cut_s + TOLERANCE_S:
                        window = replace(window, start_s=cut_s)
                    elif cut_s > -math.inf:  # No picture came, or those that did were lost between two owners.
                        self._backlog.put(Unscored(cut_s, window.start_s, "gap"))
                    cut_s = window.end_s
                    on_window(self._backlog.put(window))
                    await self._backlog.room()
                elif sample.last and sample.time_s > cut_s + TOLERANCE_S:
                    self._backlog.put(Unscored(cut_s, sample.time_s, "gap"))
        finally:
            self._backlog.close()

    async def _pass_over(self, unscored: Unscored) -> None:
        self._decided_s = unscored.end_s
        gap_s = unscored.end_s - unscored.start_s if unscored.reason == "gap" else 0
        await self._announce([unscored, *(outcome for channel in self._channels for outcome in channel.gap(gap_s))])

    async def _decide(self, turn: Turn) -> None:
        """Its trace starts when its newest frame arrived. It ends early, with no decision, if its ticket lapses."""
        window, newest = turn.window, turn.window.shown[-1]
        with self.traces.new("decision", newest.arrived_s), holding(turn.ticket):
            elapsed("decode", newest.arrived_s, newest.decoded_s)
            elapsed("queue", newest.decoded_s, time.time())
            in_incident = any(channel.incident for channel in self._channels if channel.needs_questions)
            priority = Priority.INCIDENT if in_incident and self._backlog.is_live else self._backlog.priority
            scored = await self._scorer.score(window, priority, in_incident=in_incident)
            self._decided_s, self._place = window.end_s, window.place
            outcomes = [outcome for channel in self._channels for outcome in channel.step(scored)]
            await self._announce([scored, *outcomes], arrived_s=newest.arrived_s)
            if self.spec.has_moments and (moment := self._moments.step(scored)):
                await self.sink.emit_message(moment=moment)

    async def _announce(self, outcomes: Sequence[Event | ReviewRequest], arrived_s: float = 0) -> None:
        requests = [outcome for outcome in outcomes if isinstance(outcome, ReviewRequest)]
        events = [outcome for outcome in outcomes if not isinstance(outcome, ReviewRequest)]
        events += [ReviewChange.of("asked", r.incident, r.evidence.stretch) for r in requests if r.incident]
        if events:
            await self._emit(*events, state=self.snapshot() if self.spec.mode.can_resume else None, arrived_s=arrived_s)
        for request in requests:
            await self._reviews.submit(request, is_live=self._backlog.is_live)

    async def _review(self, request: ReviewRequest) -> None:
        priority = max(self._backlog.priority, Priority.REVIEW)
        if request.incident is None:
            confirmed = await self._reviewer.confirm_near_miss(request.evidence, priority)
            if not confirmed or not (changes := request.channel.admit(confirmed[0], request.evidence)):
                return
            # From here on it is an incident's review, also if it has to be tried again.
            request.incident, (request.evidence, request.tags) = changes[0].incident, confirmed
            await self._emit(*changes, ReviewChange.of("asked", request.incident, request.evidence.stretch))
        incident, evidence = request.incident, request.evidence
        await self._reviewer.review(incident, evidence, priority, request.tags)
        await self._emit(IncidentChange("reviewed", incident), ReviewChange.of("done", incident, evidence.stretch))

    async def _leave_review(self, request: ReviewRequest) -> None:
        if request.incident:
            await self._emit(ReviewChange.of("left", request.incident, request.evidence.stretch))

    async def _emit(self, *events: Event, state: StreamState | None = None, arrived_s: float = 0) -> None:
        for event in events:
            self._on_event(event)
        await self.sink.emit(*events, state=state, arrived_s=arrived_s)
