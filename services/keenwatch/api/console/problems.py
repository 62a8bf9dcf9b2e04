"""Turn errors into answers that say what is wrong. None repeats what was sent, which may be a password."""

from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from keenwatch.api.console.visit import answer, sentence
from keenwatch.core.errors import ExistsError, IdleError, InputError, LimitError, NotFoundError, UnavailableError

_CODES: dict[type[Exception], int] = {
    NotFoundError: 404,
    IdleError: 408,
    ExistsError: 409,
    LimitError: 413,
    UnavailableError: 503,
}


async def _bad_input(request: Request, error: InputError) -> Response:
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), 400)
    return answer(request, "problem.html", sentence(error), code)


async def _bad_field(request: Request, errors: RequestValidationError) -> Response:
    error = errors.errors()[0]
    field = " ".join(map(str, error["loc"][1:2]))
    return answer(request, "problem.html", sentence(f"{field}: {error['msg']}"), 400)


async def _refused(request: Request, error: HTTPException) -> Response:
    message = "there is no such page" if error.status_code == 404 else error.detail
    return answer(request, "problem.html", sentence(message), error.status_code)


async def _left(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=400)


HANDLERS: dict[Any, Any] = {
    InputError: _bad_input,
    RequestValidationError: _bad_field,
    HTTPException: _refused,
    ClientDisconnect: _left,
}
