"""A profile: the models, what they are asked, and how their answers are read. Times are in seconds."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from keenwatch.config.calibrations import short_name
from keenwatch.config.camera import Camera
from keenwatch.config.model_server import ModelServer
from keenwatch.config.prompts import Prompts, Proposition, Vocabulary
from keenwatch.config.rule_policy import RulePolicy
from keenwatch.config.rules import Rule
from keenwatch.config.strict import Name, Strict
from keenwatch.config.tiers import Action, Glance, Phrases, Questions
from keenwatch.core.methods.calibration import Adaptation
from keenwatch.core.methods.incidents import Hysteresis
from keenwatch.core.methods.scoring import Roles
from keenwatch.core.methods.see import SeeConstants
from keenwatch.core.precision import Precision

Scorer = Literal["propositions", "captions"]
Device = Literal["auto", "cpu", "cuda"]

_COLUMNS = {
    *("stream", "start_s", "end_s", "status", "caption", "changed_by_mark"),
    *("score", "probability", "refined_score", "rating", "glance"),
}


def _free_name(name: str) -> str:
    if name in _COLUMNS:
        raise ValueError(f"{name} is already a column of the results")
    return name


class Models(Strict):
    scoring: str
    rating: str | None = None
    """Rates captions, and may read text only. Like the next two, it defaults to the scoring model."""
    localizer: str | None = None
    describer: str | None = None
    reviewer: ModelServer | None = None
    """It takes the place of those two."""
    smaller: dict[str, str] = Field({})
    """For a scoring model, the next one to try where it does not fit the GPU."""
    device: Device = "auto"
    precision: Precision = "auto"
    engine: Literal["transformers", "vllm", "server"] = "transformers"
    """vLLM runs the language part only. With `server`, the scoring model is the reviewer's."""
    tensor_parallel: PositiveInt = 1
    vllm_options: dict[str, Any] = Field({})

    @model_validator(mode="after")
    def _has_its_engine(self) -> Self:
        if self.engine == "server" and not self.reviewer:
            raise ValueError("`engine: server` needs the `reviewer` setting")
        if self.engine != "vllm" and (self.tensor_parallel > 1 or self.precision == "fp8"):
            raise ValueError("tensor parallelism and fp8 need `engine: vllm`")
        return self

    @property
    def by_stage(self) -> dict[str, list[str]]:
        """The language models that each stage loads, or for the Encoder, whose vision tower it loads."""
        scoring = [] if self.engine == "server" else [self.scoring]

        def own(name: str | None) -> list[str]:
            return [name] if name and name != self.scoring else []

        return {
            "Encoder": scoring,
            "Reasoner": scoring + own(self.rating),
            "Localizer": [] if self.reviewer else own(self.localizer),
            "Describer": [] if self.reviewer else own(self.describer),
        }

    @property
    def names(self) -> list[str]:
        """Of those that are loaded here."""
        return [*dict.fromkeys(name for names in self.by_stage.values() for name in names)]


class Sampling(Strict):
    per_second: PositiveFloat
    by_frames: bool = False
    """Take every 30 frames as a second, whatever the frame rate, as the papers do."""
    max_pixels: PositiveInt
    detail_pixels: PositiveInt = 3_000_000
    """Of the frame that the glance's crop is cut from. With more, even the smallest crop would only be shrunk again."""

    def ticks(self, seconds: float) -> int:
        return max(1, round(seconds * self.per_second))


class WindowShape(Strict):
    every_s: PositiveFloat
    frames: PositiveInt
    spacing_s: PositiveFloat
    reuse_s: float = 0
    """How long an answer may stand while the scene does not change."""


class CalibrationPolicy(Strict):
    raw_for: Literal["all"] | tuple[str, ...] = ()
    """Models whose raw margins are used as they are, unless a calibration file is given."""
    threshold: float = 1.4
    """The alarm level, in spreads above ordinary footage."""
    adaptation: Adaptation = Adaptation()

    def is_raw(self, model: str) -> bool:
        return self.raw_for == "all" or short_name(model) in map(short_name, self.raw_for)


class Captions(Strict):
    every_s: PositiveFloat
    frames: PositiveInt
    span_s: PositiveFloat
    grid_s: PositiveFloat | None = None
    """Clip frames snap to multiples of this, so that clips share them."""
    max_tokens: PositiveInt = 96
    batch: PositiveInt = 8


class Review(Strict):
    stretch_s: PositiveFloat = 10
    authors_window: bool = False
    margin: float | Literal["adaptive"] = 0.05
    """IntraTR's gate, m, as a probability."""
    second_look: bool = True
    """Whether the proposition scorer scores doubtful stretches again. Without it, nothing is dismissed."""
    dismiss_below: float = Field(default=-1, le=0)
    """A reviewer's margin must be this far under 0, in logits, to dismiss an incident."""
    near_miss_every_s: PositiveFloat = 60
    smoothing_s: NonNegativeFloat = 16 / 3
    tag_frames: PositiveInt = 5
    box_frames: PositiveInt = 2
    describe_frames: PositiveInt = 5
    draw_boxes: bool = True
    describe_tokens: PositiveInt = 160
    timeout_s: PositiveFloat = 300

    @property
    def stream_margin(self) -> float:
        """A stream has no variance of all its scores, so near misses always use a fixed margin."""
        return 0.05 if self.margin == "adaptive" else self.margin


class Profile(Strict):
    name: str
    scorer: Scorer
    models: Models
    sampling: Sampling
    window: WindowShape
    tiers: tuple[Literal["glance", "action", "questions"], ...]
    """Cheapest first. Each is set up in the section of its name, and one with no section is left out."""
    glance: Glance | None = None
    action: Action | None = None
    """It needs the glance, whose crop it sees and whose gate it is behind."""
    questions: Questions = Questions()
    propositions: dict[Annotated[Name, AfterValidator(_free_name)], Proposition]
    roles: Roles
    see: SeeConstants = SeeConstants()
    calibration: CalibrationPolicy = CalibrationPolicy()
    incidents: Hysteresis = Hysteresis()
    rules: RulePolicy
    captions: Captions
    review: Review = Review()
    prompts: Prompts
    vocabulary: Vocabulary

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        routed = [condition.name for proposition in self.propositions.values() for condition in proposition.when]
        if unknown := [name for name in (*self.roles.names, *routed) if name not in self.propositions]:
            raise ValueError(f"there is no proposition named {unknown[0]}")
        if not self.roles.primary or any(all(self.propositions[n].when for n in group) for group in self.roles.primary):
            raise ValueError("each group of roles.primary needs a proposition that is always asked")
        if "questions" not in self.tiers:
            raise ValueError("tiers must include questions")
        if taken := self.propositions.keys() & self.phrase_tiers.keys():
            raise ValueError(f"the proposition {min(taken)} has the name of a tier")
        if self.see.history < 1:
            raise ValueError("see.history must be at least 1")
        for setting, seconds in (("window", self.window.every_s), ("captions", self.captions.every_s)):
            if abs(self.sampling.ticks(seconds) - seconds * self.sampling.per_second) > 1e-3:
                raise ValueError(f"{setting}.every_s must be a multiple of {1 / self.sampling.per_second:.4g}")
        return self

    @property
    def tier_settings(self) -> dict[str, Glance | Action | Questions]:
        names = self.tiers if self.glance else ("questions",)
        return {name: settings for name in names if (settings := getattr(self, name))}

    @property
    def phrase_tiers(self) -> dict[str, Phrases]:
        return {name: tier for name, tier in self.tier_settings.items() if isinstance(tier, Phrases)}

    @property
    def model_names(self) -> list[str]:
        return [*self.models.names, *(tier.model for tier in self.phrase_tiers.values())]

    @property
    def margin_names(self) -> list[str]:
        return [*self.phrase_tiers, *self.propositions]

    def rule_margin(self, rule: str) -> str:
        """What a rule's margin is called in a decision, where its own name may be taken."""
        return f"rule:{rule}" if rule in (*_COLUMNS, *self.margin_names) else rule

    def propositions_for(self, camera: Camera) -> dict[str, Proposition]:
        """The profile's own, then one for each rule that is asked with them, by the name of its margin."""
        asked = {name: rule for name, rule in camera.rules.items() if self.asks_with_questions(rule)}
        return self.propositions | {self.rule_margin(name): self.question_of(rule.text) for name, rule in asked.items()}

    def asks_with_questions(self, rule: Rule) -> bool:
        """With no glance, plain words about the whole picture are one more question."""
        return "glance" not in self.phrase_tiers and not (rule.object or rule.zone or rule.unless)

    def question_of(self, statement: str) -> Proposition:
        return Proposition(question=self.prompts.rule.format(rule=statement.rstrip(".?!")))

    def check_rules(self, camera: Camera) -> None:
        """Raises if one names an object that the detector does not know."""
        for rule in camera.rules.values():
            if rule.object:
                self.rules.detector.classes_of(rule.object)
