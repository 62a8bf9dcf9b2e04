"""The output folder. Each finished video is kept in `parts/` at once, so that a run can stop and go on later."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from google.protobuf import proto

from keenwatch.core.errors import InputError
from keenwatch.outputs import moments
from keenwatch.outputs.report import write_report
from keenwatch.outputs.views import verdict_of
from keenwatch_client import Event, Results

_RESERVE_BYTES = 2**16
_RESERVE_PER_PART_BYTE = 2  # The report holds snapshots as base64, and the tables repeat the rest.
_VIDEO_SCHEMA = pa.schema(
    [
        ("stream", pa.string()),
        ("fps", pa.float64()),
        ("frames", pa.int64()),
        ("duration_s", pa.float64()),
        ("verdict", pa.string()),
        ("tags", pa.list_(pa.string())),
        ("description", pa.string()),
        ("damage", pa.string()),
    ]
)


class Part:
    """One video's events, in a file that takes its final name only when the video is finished."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unfinished = path.with_suffix(".unfinished")

    @property
    def finished(self) -> bool:
        return self._path.exists()

    @contextmanager
    def writing(self) -> Iterator[Callable[[Event], None]]:
        try:
            with self._unfinished.open("wb") as file:
                yield lambda event: proto.serialize_length_prefixed(event, file)  # type: ignore[arg-type]
        except OSError:
            self._unfinished.unlink(missing_ok=True)  # It may end in half an event.
            raise
        self._unfinished.replace(self._path)

    @property
    def size(self) -> int:
        return self._path.stat().st_size

    def read(self) -> Results:
        results, path = Results(), self._path if self.finished else self._unfinished
        if path.exists():
            with path.open("rb") as file:
                while (event := proto.parse_length_prefixed(Event, file)) is not None:  # type: ignore[arg-type]
                    results.add(event)
        return results


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._reserve = path, path / "parts" / "reserve"
        try:
            (path / "parts").mkdir(parents=True, exist_ok=True)
            self._reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # Random, since some file systems compress.
        except OSError as error:
            raise InputError(f"{path}: cannot write there: {error.strerror}") from None

    def part(self, video: Path, settings: str) -> Part:
        """A changed file, or changed settings, is a new part."""
        status = video.stat()
        identity = json.dumps([str(video.resolve()), status.st_size, status.st_mtime_ns, settings])
        return Part(self.path / "parts" / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.events")

    def reserve_for(self, part: Part) -> None:
        """Hold the room that `write` will need for it, so that a disk that fills up later still leaves results."""
        with self._reserve.open("ab") as file:
            file.write(os.urandom(_RESERVE_PER_PART_BYTE * part.size))

    def release(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def write(
        self, parts: Sequence[Part], propositions: Sequence[str], failures: Mapping[str, str] | None = None
    ) -> None:
        """A video that was interrupted gives its decisions and incidents so far, and no row of videos.parquet."""

        def each() -> Iterator[Results]:  # One video in memory at a time.
            return (results for part in parts if (results := part.read()).decisions)

        self.release()
        decisions, videos = [], []
        with self._replacing("incidents.jsonl") as path, path.open("w", encoding="utf-8") as file:
            for results in each():
                decisions.append(results.decisions_arrow(propositions))
                videos += _video_rows(results)
                file.writelines(
                    json.dumps(row, ensure_ascii=False) + "\n" for row in results.incidents_arrow().to_pylist()
                )
        with self._replacing("decisions.parquet") as path:
            tables = decisions or [Results().decisions_arrow(propositions)]
            pq.write_table(pa.concat_tables(tables, promote_options="default"), path)
        with self._replacing("videos.parquet") as path:
            pq.write_table(pa.Table.from_pylist(videos, _VIDEO_SCHEMA), path)
        with self._replacing(moments.NAME) as path:
            moments.write_moments(path, each())
        with self._replacing("report.html") as path:
            write_report(path, each(), failures)

    @contextmanager
    def _replacing(self, name: str) -> Iterator[Path]:
        draft = self.path / "parts" / name
        try:
            yield draft
            draft.replace(self.path / name)
        finally:
            draft.unlink(missing_ok=True)


def _video_rows(results: Results) -> list[dict[str, object]]:
    if (summary := results.summary) is None:
        return []
    row = {name: getattr(summary, name) for name in ("fps", "frames", "duration_s", "description")}
    verdict = verdict_of(summary)
    return [
        {**row, "stream": results.stream, "verdict": verdict, "tags": [*summary.tags], "damage": summary.damage or None}
    ]
