"""What all settings share: unknown names are refused, and a mistake is told in one line."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, StringConstraints, ValidationError

from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.isolation import from_home
from keenwatch.core.limits import MAX_TEXT

Model = TypeVar("Model", bound=BaseModel)

UserPath = Annotated[Path, AfterValidator(lambda path: Path(from_home(str(path))))]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$", max_length=64)]
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=MAX_TEXT),
    AfterValidator(lambda text: text.replace("\N{NO-BREAK SPACE}", " ")),  # As pasted from a web page.
]
Port = Annotated[int, Field(ge=1, le=65535)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


_REASONS = {
    "too_long": "there can be at most {max_length}",
    "too_short": "there must be at least {min_length}",
    "string_too_long": "it can be at most {max_length} characters long",
    "less_than_equal": "it can be at most {le:g}",
    "less_than": "it must be under {lt:g}",
    "greater_than_equal": "it must be at least {ge:g}",
    "greater_than": "it must be more than {gt:g}",
    "int_parsing": "expected a whole number",
    "float_parsing": "expected a number",
    "finite_number": "expected a number",
    "missing": "it is missing",
}


def plain_reason(error: Mapping[str, Any]) -> str:
    """Of one of pydantic's errors, whose own words are for programmers."""
    if reason := _REASONS.get(error["type"]):
        return reason.format(**error.get("ctx", {}))
    return str(error["msg"]).removeprefix("Value error, ")


def validated(kind: type[Model], values: dict[str, Any], source: str) -> Model:
    try:
        return kind(**values)
    except ValidationError as errors:
        error = errors.errors()[0]
        # With no space after its colon, a name runs on into its value, which may be secret.
        place, colon, _ = ".".join(str(part) for part in error["loc"] if part != "[key]")[:100].partition(":")
        unknown = error["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        reason = "there is no such setting" if unknown else plain_reason(error)
        if unknown and colon:
            reason = "put a space after the colon"
        elif error["input"] is None and not unknown:
            reason = "it has no value; give one, in quotes if it starts with # or &, or remove the line"
        elif error["type"] == "string_type":
            reason = "expected text; put quotes around it"
        refusal = LimitError if error["type"].endswith("too_long") else InputError
        raise refusal(": ".join(filter(None, (source, place, reason)))) from None


def matching(pattern: str, expected: str) -> AfterValidator:
    def check(secret: SecretStr) -> SecretStr:
        if not re.fullmatch(pattern, secret.get_secret_value()):
            raise ValueError(f"expected {expected}")
        return secret

    return AfterValidator(check)


def web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise ValueError("expected an http:// or https:// URL, with no password or query")
    return url
