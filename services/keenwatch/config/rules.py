"""A user's own things to alarm on, and the zones of the picture that they name."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from keenwatch.config.strict import Strict, Text
from keenwatch.core.limits import MAX_CORNERS
from keenwatch.core.schedule import Schedule

Point = tuple[Annotated[float, Field(ge=0, le=1)], Annotated[float, Field(ge=0, le=1)]]


def _is_a_word(name: str) -> str:
    if not (name[:1].isalpha() and name.replace("_", "").replace("-", "").isalnum()):
        raise ValueError("a name is letters, digits, _ and -, and starts with a letter")
    return name


def _is_a_schedule(text: str) -> str:
    if text:
        Schedule.parse(text)
    return text


def _has_area(corners: tuple[Point, ...]) -> tuple[Point, ...]:
    (x0, y0), *others = corners
    if all(abs((x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)) < 1e-9 for x1, y1 in others for x2, y2 in others):
        raise ValueError("a zone's corners must not all lie on one line")
    return corners


Word = Annotated[str, StringConstraints(max_length=64), AfterValidator(_is_a_word)]
During = Annotated[Text, AfterValidator(_is_a_schedule)]
Zone = Annotated[tuple[Point, ...], Field(min_length=3, max_length=MAX_CORNERS), AfterValidator(_has_area)]


class Rule(Strict):
    text: Text = ""
    """What to alarm on, in plain words. With `object`, it is judged on each object that is found."""
    unless: Text = ""
    """The look-alike of `text` that must not alarm."""
    object: Annotated[Text, StringConstraints(to_lower=True)] = ""
    """One of the detector's classes, such as `person` or `car`, or a group such as `vehicle` or `animal`."""
    zone: Text = ""
    """The name of the zone in which it counts. An object is where its feet are."""
    during: During = ""
    """When it counts, such as `Mon-Fri 18:00-07:00`, in `timezone`."""
    for_s: float = Field(0, ge=0, le=86_400)
    """How long it must last before it alarms."""
    at_least: int = Field(1, ge=1, le=100)
    """How many objects there must be at once."""
    sensitivity: float = Field(0, ge=-3, le=3)
    """Added to the camera's, for this rule alone."""

    @model_validator(mode="before")
    @classmethod
    def _from_words(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Rule) else {"text": value}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.text or self.object):
            raise ValueError("a rule needs words, an object, or both")
        if self.unless and not self.text:
            raise ValueError("`unless` is the look-alike of `text`, so it needs that too")
        if self.at_least > 1 and not self.object:
            raise ValueError("only objects can be counted, so `at_least` needs `object`")
        return self

    @property
    def words(self) -> str:
        """What it alarms on, for a person to read."""
        what = self.text or self.object
        counted = f"{what}: {self.at_least} or more" if self.at_least > 1 else what
        return f"{counted} in {self.zone}" if self.zone else counted
