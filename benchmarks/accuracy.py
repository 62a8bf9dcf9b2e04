"""Accuracy of a profile on the evaluation footage, through the product's own pipeline and measures.

Every clip starts cold. The models' answers are cached, so after the first run most changes cost a minute:

    python benchmarks/accuracy.py --tuning '{action: null}'
"""

import asyncio
import json
import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from clips import FOLD, FOLDS, MOTORWAY, PARTS, Clip
from footage import cached_service, frames_of, parser_for, play
from keenwatch.analysis.service import Service
from keenwatch.core.stream_state import StreamState
from keenwatch.evaluation.incidents import match_alarms, read_alarms
from keenwatch.evaluation.labels import read_labels
from keenwatch.evaluation.names import video_key
from keenwatch.evaluation.report import report_scores
from keenwatch.evaluation.results import read_results
from keenwatch.evaluation.videos import Video, pair_videos
from keenwatch.outputs.folder import OutputFolder
from keenwatch_client.v1 import keenwatch_pb2 as pb

CALM_SHARE = 0.04
LEVELS = (0.5, 0.25, 0, -0.25, -0.5)


async def analyze(service: Service, clips: Sequence[Clip], out: Path) -> None:
    folder, parts = OutputFolder(out), []
    for clip in clips:
        parts.append(part := folder.part(clip.path, ""))
        with part.writing() as write:
            async for event in service.recording(
                pb.StreamOptions(stream=str(clip.path), scores_only=True, moments=True), clip.path
            ):
                write(event)
    folder.write(parts, ())
    rows = [(str(c.path), c.kind if c.has_event else "normal", *(c.span or (None, None)), c.camera) for c in clips]
    columns = ["video", "label", "start_s", "end_s", "camera"]
    pl.DataFrame(rows, columns, orient="row", infer_schema_length=None).write_csv(out / "labels.csv")


def measure(out: Path, clips: Sequence[Clip], resamples: int) -> dict[str, Any]:
    results = read_results(out)
    by_name = {video.name: video for video in pair_videos(results, read_labels(out / "labels.csv"))}
    videos, alarms = {clip: by_name[clip.path.stem] for clip in clips}, read_alarms(results) or {}
    outcomes = {c: match_alarms(video, alarms.get(video_key(video.name), ())) for c, video in videos.items()}
    alarmed = {
        clip for clip, outcome in outcomes.items() if (outcome.found if clip.has_event else outcome.false_alarms)
    }
    report: dict[str, Any] = {"alarms": count(clips, alarmed)}
    groups = {"calm": ["calm"], "fights": ["fight", "no fight"], "all": [clip.kind for clip in clips]}
    for name, kinds in groups.items():
        if chosen := [video for clip, video in videos.items() if clip.kind in kinds]:
            full = report_scores(chosen, alarms, resamples if name == "fights" else 0)
            report[name] = {key: full[key] for key in ("auc", "clips", "calm", "incidents", "intervals") if key in full}
    if all(FOLD[clip.camera] is not None for clip in clips):
        report["cross_validated"] = cross_validate(videos)
    report["at_other_levels"] = {
        level: count(clips, {clip for clip, video in videos.items() if top_score(video) > level}) for level in LEVELS
    }
    report["first_kinds"] = first_kinds(out, clips)
    report["wrong"] = sorted(clip.path.stem for clip in clips if clip.has_event != (clip in alarmed))
    calm = pl.read_parquet(out / "decisions.parquet").filter(
        pl.col("stream").is_in([str(clip.path) for clip in clips if clip.kind == "calm"])
    )
    return report | {"calm_windows_past_the_gate": calm["q2"].is_not_null().mean() if "q2" in calm.columns else None}


def count(clips: Sequence[Clip], alarmed: set[Clip]) -> dict[str, str]:
    hits, totals = Counter(clip.kind for clip in alarmed), Counter(clip.kind for clip in clips)
    cameras = [len({clip.camera for clip in group if clip.kind == "calm"}) for group in (alarmed, clips)]
    return {"calm cameras": "{} of {}".format(*cameras)} | {k: f"{hits[k]} of {totals[k]}" for k in sorted(totals)}


def first_kinds(out: Path, clips: Sequence[Clip]) -> dict[str, Counter[str]]:
    """What each clip's first incident was called, by the clip's own kind."""
    incidents = map(json.loads, (out / "incidents.jsonl").read_text().splitlines())
    called = {each["stream"]: each["kind"] for each in sorted(incidents, key=lambda each: -each["start_s"])}
    found = [clip for clip in clips if str(clip.path) in called]
    return {c.kind: Counter(called[str(each.path)] for each in found if each.kind == c.kind) for c in found}


def cross_validate(videos: dict[Clip, Video]) -> dict[str, Any]:
    """Each fold is judged at the lowest alarm level that 4% of the other folds' calm cameras pass."""
    calm: dict[str, float] = {}
    for clip, video in videos.items():
        if clip.kind == "calm":
            calm[clip.camera] = max(calm.get(clip.camera, -math.inf), top_score(video))
    levels = []
    for fold in range(FOLDS):
        others = sorted((score for camera, score in calm.items() if FOLD[camera] != fold), reverse=True) or [0]
        levels.append(others[int(CALM_SHARE * len(others))])
    alarmed = {clip for clip, video in videos.items() if top_score(video) > levels[FOLD[clip.camera] or 0]}
    return count([*videos], alarmed) | {"levels": [round(level, 2) for level in levels]}


def top_score(video: Video) -> float:
    """Of the windows that overlap its event, where that has times."""
    ends, scores = video.result.decided_s, video.result.scores
    start_s, end_s = video.events[0] if video.events else (0, math.inf)
    return float(
        max(score for a, b, score in zip([0, *ends], ends, scores, strict=False) if a <= end_s and b > start_s)
    )


async def motorway_incidents(service: Service, clips: Sequence[Clip]) -> int:
    """Its clips in order of time, as one camera."""
    state, incidents = StreamState(), 0
    for clip in clips:
        played = await play(service, frames_of(clip.path), state)
        state, incidents = played.state, incidents + len(played.incidents)
    return incidents


async def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", nargs="*", help="kinds of clip, such as fight 'no fight'")
    parser.add_argument("--resamples", type=int, default=0)
    parser.add_argument("--out", type=Path, help="keep the results here, with a labels.csv for `keenwatch evaluate`")
    arguments = parser.parse_args()
    clips = [clip for clip in PARTS[arguments.part] if not arguments.only or clip.kind in arguments.only]
    service = cached_service(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        await analyze(service, clips, out)
        report = measure(out, clips, arguments.resamples)
    if motorway := [clip for clip in clips if clip.camera == MOTORWAY]:
        report["motorway_incidents"] = await motorway_incidents(service, motorway)
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    asyncio.run(main())
