"""What a user may say about one camera or run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.isolation import from_home
from keenwatch.core.limits import MAX_REGIONS, MAX_RULES, MAX_TEXT
from keenwatch.core.methods.boxes import Region

if TYPE_CHECKING:
    from keenwatch_client.v1 import keenwatch_pb2 as pb

Model = TypeVar("Model", bound=BaseModel)

_COLUMNS = {
    *("stream", "start_s", "end_s", "status", "caption", "changed_by_mark"),
    *("score", "probability", "refined_score", "rating", "glance"),
}


def _free_name(name: str) -> str:
    if name in _COLUMNS:
        raise ValueError(f"{name} is already a column of the results")
    return name


def _has_area(region: Region) -> Region:
    if not (0 <= region.x1 < region.x2 <= 1 and 0 <= region.y1 < region.y2 <= 1):
        raise ValueError("a region is fractions of the picture, with 0 <= x1 < x2 <= 1 and 0 <= y1 < y2 <= 1")
    return region


Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$", max_length=64), AfterValidator(_free_name)]
UserPath = Annotated[Path, AfterValidator(lambda path: Path(from_home(str(path))))]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Camera(Strict):
    site_prior: Text | None = None
    """What counts as abnormal when captions are rated and tags written: "suspicious" by default. When set, it also
    goes before every question."""
    context: Text = ""
    """A line about the place, put before every question."""
    sensitivity: float = Field(0, ge=-3, le=3)
    """From -3 to 3. It is added to every alarm margin: +1 lowers the alarm level by one spread (standard deviation)
    of ordinary footage, or by one logit on raw margins."""
    rules: dict[Name, Annotated[Text, Field(min_length=1)]] = Field({}, max_length=MAX_RULES)
    """Names and plain statements. Each is one more question, with its own margin column and incidents."""
    ignore: tuple[Annotated[Region, AfterValidator(_has_area)], ...] = Field((), max_length=MAX_REGIONS)
    """Regions, as fractions of the picture. They are painted grey before anything sees them, snapshots included."""
    calibration: UserPath | None = None
    """A file from `keenwatch calibrate`. It cannot be a call's option."""

    def overlaid(self, changes: dict[str, Any]) -> "Camera":
        """Rules and regions are added; other settings are replaced."""
        values = self.model_dump(include=set(Camera.model_fields), exclude_unset=True)
        added = {"rules": self.rules | changes.get("rules", {}), "ignore": [*self.ignore, *changes.get("ignore", ())]}
        return validated(Camera, values | changes | added, "options")

    def with_options(self, options: "pb.StreamOptions") -> "Camera":
        changes = {name: getattr(options, name) for name in _OPTIONAL if options.HasField(name)}
        rules = {rule.name: rule.text for rule in options.rules}
        return self.overlaid(
            {**changes, "rules": rules, "ignore": [Region(r.x1, r.y1, r.x2, r.y2) for r in options.ignore]}
        )

    def as_options(self) -> dict[str, Any]:
        """The fields of `StreamOptions` that say the same."""
        values = self.model_dump(include={*_OPTIONAL, "ignore"}, exclude_unset=True)
        return values | {"rules": [{"name": name, "text": text} for name, text in self.rules.items()]}


_OPTIONAL: tuple[Any, ...] = ("site_prior", "context", "sensitivity")


def validated(kind: type[Model], values: dict[str, Any], source: str) -> Model:
    try:
        return kind(**values)
    except ValidationError as errors:
        error = errors.errors()[0]
        # With no space after its colon, a name runs on into its value, which may be secret.
        place, colon, _ = ".".join(str(part) for part in error["loc"] if part != "[key]")[:100].partition(":")
        unknown = error["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        reason = "there is no such setting" if unknown else error["msg"].removeprefix("Value error, ")
        if unknown and colon:
            reason = "put a space after the colon"
        elif error["input"] is None and not unknown:
            reason = "it has no value; give one, in quotes if it starts with # or &, or remove the line"
        elif error["type"] == "string_type":
            reason = "expected text; put quotes around it"
        refusal = LimitError if error["type"].endswith("too_long") else InputError
        raise refusal(": ".join(filter(None, (source, place, reason)))) from None
