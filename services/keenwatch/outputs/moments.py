"""`moments.parquet`: what `keenwatch search` needs of the videos in an output folder."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from keenwatch.core.errors import InputError
from keenwatch_client import Results

NAME = "moments.parquet"
_SCHEMA = pa.schema(
    [
        ("stream", pa.string()),
        ("start_s", pa.float64()),
        ("end_s", pa.float64()),
        ("model", pa.string()),
        ("embedding", pa.binary()),
        ("jpeg", pa.binary()),
    ]
)


def write_moments(path: Path, videos: Iterable[Results]) -> None:
    with pq.ParquetWriter(path, _SCHEMA) as file:
        for video in videos:
            rows = [
                dict(zip(_SCHEMA.names, (video.stream, m.start_s, m.end_s, m.model, embedding, m.jpeg), strict=True))
                for m in video.moments
                for embedding in m.embeddings
            ]
            file.write_table(pa.Table.from_pylist(rows, _SCHEMA))


def read_moments(folder: Path, *, pictures: bool) -> pa.Table:
    if not (folder / "decisions.parquet").is_file():
        raise InputError(f"{folder}: not a folder that `keenwatch analyze` wrote")
    try:
        table = pq.read_table(folder / NAME, columns=[name for name in _SCHEMA.names if pictures or name != "jpeg"])
    except (OSError, pa.ArrowInvalid):
        raise InputError(f"{folder}: it has no index; run `keenwatch analyze` on its videos again") from None
    if not table.num_rows:
        raise InputError(f"{folder}: its videos were analysed with no glance, which search needs; use --profile cpu")
    return table
