"""The proposition scorer: PAR's margins for a window, calibrated and turned into scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from keenwatch.analysis.job import Job
from keenwatch.analysis.scoring.baselines import Baselines
from keenwatch.analysis.scoring.gate import Doubt
from keenwatch.analysis.windows import Window
from keenwatch.core.methods.calibration import Scale
from keenwatch.core.methods.glance import GLANCE
from keenwatch.core.methods.scene import is_blank
from keenwatch.core.methods.scoring import Scoring
from keenwatch.core.methods.see import sigmoid
from keenwatch.core.priorities import Priority
from keenwatch.core.telemetry.tracing import span
from keenwatch.models.engine import Embedding
from keenwatch.stages.messages import Ask, ScoreRequest
from keenwatch_client.v1 import keenwatch_pb2 as pb


@dataclass(frozen=True)
class Scored:
    window: Window
    images: tuple[Embedding, ...]
    """Empty where a glance was enough."""
    scales: dict[str, Scale]
    raw: dict[str, float]
    margins: dict[str, float]
    scores: dict[str, float]
    """By channel: "" for the profile's propositions, and each rule under its name."""
    reused: bool = False

    @property
    def score(self) -> float:
        return max(self.scores.values())

    def message(self) -> pb.Decision:
        return pb.Decision(
            start_s=self.window.start_s,
            end_s=self.window.end_s,
            margins=self.margins,
            score=self.score,
            probability=sigmoid(self.score),
            status=pb.Decision.STATUS_REUSED if self.reused else pb.Decision.STATUS_SCORED,
            sequence=self.window.shown[-1].frame,
        )


class PropositionScorer:
    def __init__(self, job: Job, tags: Sequence[str] = ()) -> None:
        """With `tags`, this is IntraTR's second scoring: they are added to every question."""
        profile, camera = job.profile, job.camera
        self._job = job
        self._propositions = profile.propositions_for(camera)
        preamble = profile.prompts.preamble(camera.context, camera.site_prior, tags)
        self._questions = {name: profile.prompts.questions(p, preamble) for name, p in self._propositions.items()}
        self._is_review = bool(tags)
        self._in_incident = False
        self.scoring = Scoring(profile.roles, profile.see)
        self._baselines: Baselines | None = None
        self._fresh: Scored | None = None
        is_recording = job.priority == Priority.RECORDING  # Its results must not depend on its name.
        self._doubt = Doubt(profile.glance, "" if is_recording else job.stream) if profile.glance else None

    @property
    def _priority(self) -> Priority:
        usual = self._job.priority
        if self._is_review:
            return max(usual, Priority.REVIEW)
        return Priority.INCIDENT if self._in_incident and usual == Priority.SCORING else usual

    async def score(self, window: Window, *, in_incident: bool = False) -> Scored:
        """In an incident the window goes first, and nothing is learned from it."""
        self._in_incident, learn = in_incident, not in_incident
        baselines = self._baselines = self._baselines or await Baselines.start(self._job, window)
        if standing := self._standing_answer(window):
            scored = replace(self._scored(window, standing.images, standing.scales, standing.raw), reused=True)
        else:
            images, raw = await self._look(window, baselines.scales())
            if learn and self._fresh and window.is_relit:
                # The glance gets no allowance: light moves it little, and a fire's own light would hide the fire.
                baselines.relight(await self._answers_for(self._fresh, raw), raw)
            scored = self._fresh = self._scored(window, images, baselines.scales(), raw)
            if learn and scored.score <= 0 and not is_blank(window.shown[-1].thumbnail):
                baselines.learn(raw)
        return scored

    async def score_again(self, kept: Sequence[Scored]) -> list[Scored]:
        """Ask about earlier windows once more, with the calibration that each had then."""
        again = []
        for s in kept:
            images = s.images or await self._job.embeddings.of(s.window.shown, self._priority)
            glanced = {name: margin for name, margin in s.raw.items() if name == GLANCE}
            raw = glanced | await self._ask(images, s.scales, self._propositions)
            again.append(self._scored(s.window, images, s.scales, raw))
        return again

    async def _look(self, window: Window, scales: dict[str, Scale]) -> tuple[tuple[Embedding, ...], dict[str, float]]:
        """A window that is plainly ordinary at a glance is asked only the camera's rules, if it has any."""
        job, raw = self._job, {}
        names: Collection[str] = self._propositions
        if self._doubt:
            raw[GLANCE] = await job.glance(window, self._priority)
            if not self._doubt.remains(window, raw[GLANCE], scales[GLANCE], in_incident=self._in_incident):
                names = job.camera.rules
        if not names:
            return (), raw
        images = await job.embeddings.of(window.shown, self._priority)
        return images, raw | await self._ask(images, scales, names)

    async def _answers_for(self, scored: Scored, names: Collection[str]) -> dict[str, float]:
        """The model's raw margins on an earlier window, asked now where a glance was enough then."""
        if self._job.profile.glance and any(name not in scored.raw for name in names):
            images = await self._job.embeddings.of(scored.window.shown, self._priority)
            return await self._ask(images, scored.scales, self._propositions)
        return {name: margin for name, margin in scored.raw.items() if name != GLANCE}

    async def _ask(
        self, images: tuple[Embedding, ...], scales: dict[str, Scale], names: Collection[str]
    ) -> dict[str, float]:
        asks = tuple(Ask(name, self._questions[name], self._propositions[name].when, scales[name]) for name in names)
        (raw,) = await self._job.stages.reasoner.score([ScoreRequest(images, asks, self._priority)])
        return raw

    def _scored(
        self, window: Window, images: tuple[Embedding, ...], scales: dict[str, Scale], raw: dict[str, float]
    ) -> Scored:
        margins = {name: scales[name].apply(margin) for name, margin in raw.items()}
        with span("SEE"):
            scores = {"": self.scoring.step(margins), **{name: margins[name] for name in self._job.camera.rules}}
        return Scored(window, images, scales, raw, margins, scores)

    def _standing_answer(self, window: Window) -> Scored | None:
        """The last fresh answer, while the model would be shown the same scene. It expires, to catch a slow change."""
        fresh = self._fresh
        if fresh is None or window.end_s - fresh.window.end_s >= self._job.profile.window.reuse_s:
            return None
        return fresh if window.looks_like(fresh.window) and not (self._doubt and self._doubt.is_due(window)) else None
