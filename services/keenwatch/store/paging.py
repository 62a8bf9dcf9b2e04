"""Pages that go on from the last row's key, so that they stay quick and stable however deep they are."""

import base64
import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, Connection, Row, Select, literal, tuple_

from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.limits import MAX_PAGE
from keenwatch_client.v1 import keenwatch_pb2 as pb

Request = pb.ListIncidentsRequest | pb.ListDecisionsRequest

_DEFAULT_SIZE = 100


def page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    request: Request,
    key: Sequence[Column[Any]],
    time: Column[float],
    *,
    descending: bool,
) -> tuple[Sequence[Row[*tuple[Any, ...]]], str]:
    """The rows whose `time` is within the request's bounds, and the next page's token."""
    size = request.page_size or _DEFAULT_SIZE
    if size > MAX_PAGE:
        raise LimitError(f"page_size is past the limit of {MAX_PAGE}")
    if request.HasField("since_s"):
        query = query.where(time >= request.since_s)
    if request.HasField("until_s"):
        query = query.where(time < request.until_s)
    if request.page_token:
        last = tuple_(*_key_in(request.page_token, key))
        query = query.where(tuple_(*key) < last if descending else tuple_(*key) > last)
    query = query.order_by(*(column.desc() if descending else column for column in key)).limit(size + 1)
    rows = connection.execute(query).all()
    if len(rows) <= size:
        return rows, ""
    values = [getattr(rows[size - 1], column.name) for column in key]
    return rows[:size], base64.urlsafe_b64encode(json.dumps(values).encode()).decode()


def _key_in(token: str, key: Sequence[Column[Any]]) -> list[Any]:
    try:
        pairs = zip(key, json.loads(base64.urlsafe_b64decode(token)), strict=True)
        return [literal(column.type.python_type(value), column.type) for column, value in pairs]
    except (TypeError, ValueError, OverflowError):
        raise InputError("page_token is not one that this call gave") from None
