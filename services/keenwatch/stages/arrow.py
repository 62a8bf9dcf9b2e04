"""A list of messages as one Arrow record batch, with the schema derived from their type."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keenwatch.video.pictures import Decoded, from_jpeg

_SCALARS = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_ARRAY = pa.struct([("dtype", pa.string()), ("shape", pa.list_(pa.int64())), ("data", pa.large_binary())])


class _Codec(NamedTuple):
    type: pa.DataType
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def to_bytes(messages: Sequence[Any], kind: Any) -> pa.Buffer:
    codec, sink = _codec(kind), pa.BufferOutputStream()
    batch = pa.record_batch({"message": pa.array([codec.write(message) for message in messages], codec.type)})
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()  # Not as `bytes`, which would copy every picture once more.


def from_bytes(data: pa.Buffer, kind: Any) -> list[Any]:
    read = _codec(kind).read
    return [read(row) for row in pa.ipc.open_stream(data).read_next_batch()["message"].to_pylist()]


@cache
def _codec(kind: Any) -> _Codec:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (np.ndarray, NDArray):  # Which it is depends on the version of NumPy.
        return _Codec(_ARRAY, _write_array, _read_array)
    if origin is UnionType:
        (inner,) = (_codec(argument) for argument in arguments if argument is not NoneType)
        return _Codec(
            inner.type, lambda x: None if x is None else inner.write(x), lambda x: None if x is None else inner.read(x)
        )
    if origin is tuple:
        item = _codec(arguments[0])
        return _Codec(pa.list_(item.type), lambda xs: [*map(item.write, xs)], lambda xs: tuple(map(item.read, xs)))
    if origin is dict:
        return _Codec(pa.map_(*(_SCALARS[argument] for argument in arguments)), dict, dict)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = {name: _codec(hint) for name, hint in get_type_hints(kind).items()}
        return _Codec(
            pa.struct([(name, field.type) for name, field in fields.items()]),
            lambda message: {name: field.write(getattr(message, name)) for name, field in fields.items()},
            lambda row: kind(**{name: field.read(row[name]) for name, field in fields.items()}),
        )
    scalar = next(scalar for scalar in _SCALARS if issubclass(kind, scalar))
    return _Codec(_SCALARS[scalar], scalar, kind)


def _write_array(array: NDArray[Any]) -> dict[str, Any]:
    """A picture that came as a JPEG travels as that same file, which is a tenth of the size."""
    if isinstance(array, Decoded) and array.jpeg:
        return {"dtype": "jpeg", "shape": array.shape, "data": array.jpeg}
    # A memoryview would save a copy, but pyarrow never releases one.
    return {"dtype": array.dtype.name, "shape": array.shape, "data": array.tobytes()}


def _read_array(row: dict[str, Any]) -> NDArray[Any]:
    if row["dtype"] == "jpeg":
        return from_jpeg(row["data"])
    return np.frombuffer(row["data"], row["dtype"]).reshape(row["shape"])
