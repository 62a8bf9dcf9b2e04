"""A list of messages as one Arrow record batch, with the schema derived from their type.

The batch has one row. Its first column holds the messages, and each array in them is a further column, so that pictures
and embeddings are copied only once on each side.
"""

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
_ARRAY = pa.struct([("dtype", pa.string()), ("shape", pa.list_(pa.int64())), ("column", pa.int64())])

Columns = list[pa.Array]


class _Codec(NamedTuple):
    type: pa.DataType
    write: Callable[[Any, Columns], Any]
    read: Callable[[Any, Columns], Any]


def to_bytes(messages: Sequence[Any], kind: Any) -> pa.Buffer:
    codec, arrays = _codec(kind), Columns()
    rows = pa.array([[codec.write(message, arrays) for message in messages]], pa.list_(codec.type))
    batch = pa.record_batch([rows, *arrays], names=["messages", *map(str, range(len(arrays)))])
    _write(batch, counter := pa.MockOutputStream())  # A buffer that grew would be copied as it did.
    _write(batch, pa.FixedSizeBufferWriter(data := pa.allocate_buffer(counter.size())))
    return data


def from_bytes(data: pa.Buffer, kind: Any) -> list[Any]:
    rows, *arrays = pa.ipc.open_stream(data).read_next_batch().columns
    return [_codec(kind).read(row, arrays) for row in rows.values.to_pylist()]


def _write(batch: pa.RecordBatch, sink: pa.NativeFile) -> None:
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)


@cache
def _codec(kind: Any) -> _Codec:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (np.ndarray, NDArray):  # Which it is depends on the version of NumPy.
        return _Codec(_ARRAY, _write_array, _read_array)
    if origin is UnionType:
        (inner,) = (_codec(argument) for argument in arguments if argument is not NoneType)
        return _Codec(
            inner.type,
            lambda value, arrays: None if value is None else inner.write(value, arrays),
            lambda value, arrays: None if value is None else inner.read(value, arrays),
        )
    if origin is tuple:
        item = _codec(arguments[0])
        return _Codec(
            pa.list_(item.type),
            lambda values, arrays: [item.write(value, arrays) for value in values],
            lambda values, arrays: tuple(item.read(value, arrays) for value in values),
        )
    if origin is dict:
        return _Codec(pa.map_(*(_SCALARS[argument] for argument in arguments)), _plain(dict), _plain(dict))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = [(name, _codec(hint)) for name, hint in get_type_hints(kind).items()]
        return _Codec(
            pa.struct([(name, field.type) for name, field in fields]),
            lambda message, arrays: {name: field.write(getattr(message, name), arrays) for name, field in fields},
            lambda row, arrays: kind(**{name: field.read(row[name], arrays) for name, field in fields}),
        )
    scalar = next(scalar for scalar in _SCALARS if issubclass(kind, scalar))
    return _Codec(_SCALARS[scalar], _plain(scalar), _plain(kind))


def _plain(convert: Callable[[Any], Any]) -> Callable[[Any, Columns], Any]:
    return lambda value, _: convert(value)


def _write_array(array: NDArray[Any], arrays: Columns) -> dict[str, Any]:
    """A picture that came as a JPEG travels as that same file, which is a tenth of the size."""
    jpeg = array.jpeg if isinstance(array, Decoded) else None
    data = pa.py_buffer(jpeg or np.ascontiguousarray(array).reshape(-1))
    offsets = pa.py_buffer(np.array([0, data.size], np.int64))
    arrays.append(pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data]))
    return {"dtype": "jpeg" if jpeg else array.dtype.name, "shape": array.shape, "column": len(arrays) - 1}


def _read_array(row: dict[str, Any], arrays: Columns) -> NDArray[Any]:
    data = arrays[row["column"]][0].as_py()  # A copy, since a view would hold on to the whole message.
    return from_jpeg(data) if row["dtype"] == "jpeg" else np.frombuffer(data, row["dtype"]).reshape(row["shape"])
