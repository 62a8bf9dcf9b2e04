"""The rows of a pushed Arrow message. A small message can expand a long way, so its size is worked out first."""

import struct
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.limits import MAX_MESSAGE_BYTES
from keenwatch_client.frames import FRAME_SCHEMA

_MAX_ROWS = 2**16
_BYTES_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())


def rows_of(data: bytes) -> Iterator[dict[str, Any]]:
    try:
        _check_bytes(sum(map(_uncompressed_bytes, pa.ipc.MessageReader.open_stream(data))))
        table = pa.ipc.open_stream(data).read_all()
        if len(table) > _MAX_ROWS:
            raise LimitError(f"a message of {len(table)} frames is past the limit of {_MAX_ROWS}")
        if table.schema == FRAME_SCHEMA:
            table.validate(full=True)
        else:
            table = _conformed(table)
        yield from table.to_pylist()
    except (pa.ArrowException, OSError, KeyError, struct.error) as error:
        raise InputError(f"frames is not an Arrow IPC stream of {', '.join(FRAME_SCHEMA.names)}: {error}") from None


def _check_bytes(count: int) -> None:
    if count > MAX_MESSAGE_BYTES:
        raise LimitError(f"a batch of frames is past the limit of {MAX_MESSAGE_BYTES} bytes once it is expanded")


def _conformed(table: pa.Table) -> pa.Table:
    columns = {name: table[name] if name in table.schema.names else pa.nulls(len(table)) for name in FRAME_SCHEMA.names}
    for name, column in columns.items():
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        is_bytes = kind in _BYTES_TYPES or pa.types.is_fixed_size_binary(kind)
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        if not (pa.types.is_null(kind) or (is_bytes if name == "image" else is_number)):
            raise InputError(f"the column {name} must hold {'bytes' if name == 'image' else 'numbers'}")
        column.validate(full=True)
    image_bytes = 0
    for image in columns["image"]:  # In a dictionary or a view, any number of rows can share the same bytes.
        _check_bytes(image_bytes := image_bytes + len(image.as_py() or b""))
    return pa.table(columns).cast(FRAME_SCHEMA)


def _uncompressed_bytes(message: pa.ipc.Message) -> int:
    """pyarrow tells this only by decompressing. The numbers are fields' places in the Arrow format's Message.fbs."""
    if message.type not in ("record batch", "dictionary"):
        return 0
    header = message.metadata.to_pybytes()
    batch = _field(header, _read("<I", header, 0), 2)
    if message.type == "dictionary":
        batch = _field(header, batch, 1)
    buffers, compression = _field(header, batch, 2), _field(header, batch, 3)
    if not compression:
        return int(message.body.size)
    total, body = 0, memoryview(message.body)
    for index in range(_read("<I", header, buffers)):
        start, length = struct.unpack_from("<qq", header, buffers + 4 + 16 * index)
        total += max(length, _read("<q", body, start)) if length > 0 else 0  # Each starts with its full length.
    return total


def _field(flatbuffer: bytes, table: int, number: int) -> int:
    """Where the table or list in a FlatBuffers table's field starts, or 0 if the field is absent."""
    layout, entry = table - _read("<i", flatbuffer, table), 4 + 2 * number
    offset = _read("<H", flatbuffer, layout + entry) if entry < _read("<H", flatbuffer, layout) else 0
    return offset and table + offset + _read("<I", flatbuffer, table + offset)


def _read(kind: str, data: bytes | memoryview, at: int) -> int:
    return int(struct.unpack_from(kind, data, at)[0])
