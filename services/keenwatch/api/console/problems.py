"""Turn errors into answers that say what is wrong. None repeats what was sent, which may be a password."""

import re
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from keenwatch.api.console.visit import answer, sentence
from keenwatch.config.strict import plain_reason
from keenwatch.core.errors import (
    ConflictError,
    ExistsError,
    IdleError,
    InputError,
    LimitError,
    NotFoundError,
    UnavailableError,
)

_CODES: dict[type[Exception], int] = {
    NotFoundError: 404,
    IdleError: 408,
    ExistsError: 409,
    ConflictError: 409,
    LimitError: 413,
    UnavailableError: 503,
}
_REFUSALS = {404: "there is no such page", 405: "that address takes a form, and is not a page"}
_CONFLICT = "Not saved: someone else has changed this camera since you opened it. Reload the page to see their change."
_ITEMS = {"ignore": "region", "rules": "rule", "zones": "zone"}
_LABELS = {
    "ignore": "regions to ignore",
    "url": "address",
    "context": "about the place",
    "site_prior": "what counts as abnormal",
    "text": "words",
    "unless": "unless it is",
    "for_s": "seconds",
    "at_least": "how many",
    "since_s": "from",
    "until_s": "to",
}


def _as_on_the_form(message: str) -> str:
    """A setting is refused under its name in the config file, as in "options: rules.fence.for_s: ..."."""
    if not (found := re.fullmatch(r"options: (\w+)(?:\.([^.:]+))?(?:\.([^.:]+))?[^:]*: (.*)", message)):
        return message
    setting, item, field, reason = found.groups()
    if item is None or setting not in _ITEMS:
        return f"{_LABELS.get(setting, setting)}: {reason}"
    if setting == "zones" and field:
        return f"zone “{item}”: its corners must lie inside the picture"
    which = f"region {int(item) + 1}" if setting == "ignore" else f"{_ITEMS[setting]} “{item}”"
    return f"{which}, {_LABELS.get(field, field)}: {reason}" if field else f"{which}: {reason}"


async def _bad_input(request: Request, error: InputError) -> Response:
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), 400)
    message = _CONFLICT if isinstance(error, ConflictError) else sentence(_as_on_the_form(str(error)))
    return answer(request, "problem.html", message, code)


async def _bad_field(request: Request, errors: RequestValidationError) -> Response:
    error = errors.errors()[0]
    field = " ".join(map(str, error["loc"][1:2])).removeprefix("rule_")
    label = _LABELS.get(field, field.replace("_", " "))
    return answer(request, "problem.html", sentence(f"{label}: {plain_reason(error)}"), 400)


async def _refused(request: Request, error: HTTPException) -> Response:
    return answer(request, "problem.html", sentence(_REFUSALS.get(error.status_code, error.detail)), error.status_code)


async def _left(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=400)


HANDLERS: dict[Any, Any] = {
    InputError: _bad_input,
    RequestValidationError: _bad_field,
    HTTPException: _refused,
    ClientDisconnect: _left,
}
