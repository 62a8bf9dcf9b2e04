"""Read the folder that `keenwatch analyze` wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keenwatch.core.errors import InputError
from keenwatch.evaluation.names import index_by_key, name_some, video_key


@dataclass(frozen=True)
class Result:
    stream: str
    decided_s: NDArray[np.float64]  # when each decision with a score was made, ascending
    scores: NDArray[np.float64]
    end_s: float
    unscored: int = 0
    # From videos.parquet, when it is there.
    fps: float | None = None
    frames: int | None = None
    tags: tuple[str, ...] = ()
    description: str | None = None
    damage: str | None = None


@dataclass(frozen=True)
class Results:
    folder: Path
    videos: Mapping[str, Result]  # by video_key

    def require(self, videos: Sequence[str], source: Path) -> None:
        if missing := {video for video in videos if video_key(video) not in self.videos}:
            raise InputError(f"{source}: no results in {self.folder} for {name_some(missing)}")


def read_results(folder: Path, column: str = "score") -> Results:
    path = folder / "decisions.parquet"
    if not path.is_file():
        raise InputError(f"{path}: no such file; name the folder that `keenwatch analyze --out` wrote")
    decisions = _read_parquet(
        path, {"stream": pl.String, "start_s": pl.Float64, "end_s": pl.Float64, column: pl.Float64}
    )
    tiles = (pl.col("start_s") <= pl.col("end_s")) & pl.col("end_s").is_finite() & pl.col("stream").is_not_null()
    if not decisions.select(tiles.fill_null(False).all()).item():
        raise InputError(f"{path}: every row needs a stream, a start_s, and an end_s that is not before it")
    by_stream = decisions.sort("end_s").partition_by("stream", as_dict=True)
    streams = index_by_key((str(stream) for (stream,) in by_stream), path)
    details = _read_details(folder / "videos.parquet")
    if undecided := [row["stream"] for key, row in details.items() if key not in streams]:
        raise InputError(f"{path}: no decisions for {name_some(undecided)}, which videos.parquet lists")
    return Results(
        folder,
        {key: _result(path, by_stream[(stream,)], column, details.get(key, {})) for key, stream in streams.items()},
    )


def _read_parquet(path: Path, required: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
    try:
        table = pl.read_parquet(path, glob=False)
        if missing := [name for name in required if name not in table.columns]:
            raise InputError(f"{path}: no column {', '.join(missing)}; it has {', '.join(table.columns)}")
        return table.with_columns(pl.col(name).cast(kind) for name, kind in required.items())
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from error


def _read_details(path: Path) -> dict[str, dict[str, Any]]:
    if not path.exists():
        return {}
    rows = {row["stream"]: row for row in _read_parquet(path, {"stream": pl.String}).drop_nulls("stream").to_dicts()}
    return {key: rows[stream] for key, stream in index_by_key(rows, path).items()}


def _result(path: Path, rows: pl.DataFrame, column: str, details: Mapping[str, Any]) -> Result:
    stream, ends, scores = rows["stream"][0], rows["end_s"].to_numpy(), rows[column].to_numpy()
    if rows.select("start_s", "end_s").is_duplicated().any():
        raise InputError(f"{path}: {stream} has two decisions for the same interval")
    if np.isinf(scores).any():
        raise InputError(f"{path}: {stream} has an infinite {column}")
    scored = ~np.isnan(scores)
    if not scored.any():
        raise InputError(f"{path}: {stream} has no {column} in any decision")
    fps, frames = details.get("fps"), details.get("frames")
    return Result(
        stream,
        ends[scored],
        scores[scored],
        end_s=float(ends[-1]),
        unscored=int((~scored).sum()),
        fps=fps if fps and fps > 0 else None,
        frames=int(frames) if frames and frames > 0 else None,
        tags=tuple(details.get("tags") or ()),
        description=details.get("description"),
        damage=details.get("damage"),
    )
