"""Frames as the API takes them: rows of an Arrow batch."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

FRAME_SCHEMA = pa.schema(
    [
        ("sequence", pa.uint64()),
        ("time_s", pa.float64()),
        ("image", pa.binary()),
        ("width", pa.uint32()),
        ("height", pa.uint32()),
    ]
)


@dataclass(frozen=True)
class Frame:
    time_s: float
    image: bytes | NDArray[np.uint8]
    """A JPEG, or an RGB array of shape (height, width, 3)."""
    sequence: int | None = None
    """Defaults to the frame's place in the call."""

    def to_batch(self, place: int) -> pa.RecordBatch:
        row = {"sequence": place if self.sequence is None else self.sequence, "time_s": self.time_s}
        if not isinstance(self.image, np.ndarray):
            return pa.RecordBatch.from_pylist([{**row, "image": self.image}], FRAME_SCHEMA)
        if self.image.dtype != np.uint8 or self.image.shape[2:] != (3,):
            raise ValueError(
                f"a raw frame is uint8 of shape (height, width, 3), not {self.image.dtype} {self.image.shape}"
            )
        height, width, _ = self.image.shape
        raw = {"image": self.image.tobytes(), "width": width, "height": height}
        return pa.RecordBatch.from_pylist([{**row, **raw}], FRAME_SCHEMA)


def to_ipc(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())
