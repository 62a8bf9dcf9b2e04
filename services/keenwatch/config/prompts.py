"""Prompt templates, and the questions made from them. What is filled in is never read as a template itself."""

from collections.abc import Sequence
from string import Formatter
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from keenwatch.config.strict import Strict
from keenwatch.core.methods.routing import Condition
from keenwatch.core.questions import Question


def with_fields(*allowed: str) -> AfterValidator:
    def check(template: str) -> str:
        for _, field, _, _ in Formatter().parse(template):
            if field is not None and field not in allowed:
                raise ValueError(f"{{{field}}} is not one of: {', '.join(allowed)}; write a literal brace twice")
        return template

    return AfterValidator(check)


def _parse_condition(value: Any) -> Any:
    return Condition.parse(value) if isinstance(value, str) else value


class Proposition(Strict):
    question: str
    options: tuple[str, str] | None = None
    """The affirming and the denying option of an A/B question, which is asked in both orders. None asks yes or no."""
    kind: str = ""
    """Of the incident that it raises when the glance has seen nothing."""
    when: tuple[Annotated[Condition, BeforeValidator(_parse_condition)], ...] = ()


class Prompts(Strict):
    choice: Annotated[str, with_fields("question", "a", "b")]
    yes_no: Annotated[str, with_fields("question")]
    rule: Annotated[str, with_fields("rule")]
    context: Annotated[str, with_fields("context")]
    site_prior: Annotated[str, with_fields("site_prior")]
    default_site_prior: str
    hint: Annotated[str, with_fields("tags")]
    caption: str
    rate: Annotated[str, with_fields("caption", "site_prior")]
    tags: Annotated[str, with_fields("site_prior")]
    second_look: str
    """For a reviewer, which is asked once about a whole stretch."""
    locate: str
    finding: Annotated[str, with_fields("tags")]
    boxed: str
    describe: str
    subject: str
    """In place of the last three, for a model too small to describe an event."""
    subject_lead: str

    def questions(self, proposition: Proposition, preamble: str = "") -> tuple[Question, ...]:
        """Each has the affirming answer first."""
        question = sentences(preamble, proposition.question)
        if proposition.options is None:
            return (Question(self.yes_no.format(question=question), ("Yes", "No")),)
        affirming, denying = proposition.options
        return (
            Question(self.choice.format(question=question, a=affirming, b=denying), ("A", "B")),
            Question(self.choice.format(question=question, a=denying, b=affirming), ("B", "A")),
        )

    def preamble(self, context: str, site_prior: str | None = None, tags: Sequence[str] = ()) -> str:
        return sentences(
            context and self.context.format(context=context if context[-1] in ".!?" else f"{context}."),
            site_prior and self.site_prior.format(site_prior=site_prior),
            self.hint.format(tags=", ".join(tags)) if tags else "",
        )

    def rating(self, caption: str, site_prior: str | None, tags: Sequence[str]) -> str:
        question = self.rate.format(caption=caption, site_prior=site_prior or self.default_site_prior)
        return sentences(self.preamble("", tags=tags), question)


class Tag(Strict):
    word: str
    questions: tuple[str, ...]


class Vocabulary(Strict):
    question: str
    nothing: str
    tags: dict[str, Tag]
    strength: float = 1.0
    """How far above ordinary footage, in logits, a tag must be."""
    runner_up: float = 0.9
    """A further tag needs this share of the first one's strength."""

    def probes(self, prompts: Prompts) -> dict[str, tuple[Question, ...]]:
        return {
            name: (
                *(prompts.questions(Proposition(question=question))[0] for question in tag.questions),
                Question(self.question, (tag.word, self.nothing)),
            )
            for name, tag in self.tags.items()
        }


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))
