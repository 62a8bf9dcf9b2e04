"""Accuracy of a profile on the evaluation footage, through the product's own pipeline and measures.

The model's answers are cached, so after the first run a new question costs minutes and a new rule seconds:

    python benchmarks/accuracy.py --split choosing --tuning '{propositions: {down: {question: "Has someone fallen?"}}}'
"""

import argparse
import asyncio
import json
import tempfile
from pathlib import Path
from typing import Any

import yaml

from footage import FOOTAGE, LABELS, cached_stages, is_for_choosing
from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.evaluation.incidents import read_alarms
from keenwatch.evaluation.labels import read_labels
from keenwatch.evaluation.report import report_scores
from keenwatch.evaluation.results import read_results
from keenwatch.evaluation.videos import pair_videos
from keenwatch.outputs.folder import OutputFolder
from keenwatch_client.v1 import keenwatch_pb2 as pb

FITTING_TAGS = {
    "fight": "fight",
    "fighting": "fight",
    "fall": "person down",
    "arson": "fire or smoke",
    "explosion": "fire or smoke",
    "roadaccidents": "traffic accident",
    "shoplifting": "theft",
}


async def analyze(service: Service, videos: list[str], out: Path, *, scores_only: bool) -> None:
    folder, parts = OutputFolder(out), []
    for video in videos:
        parts.append(part := folder.part(FOOTAGE / video, ""))
        options = pb.StreamOptions(stream=str(FOOTAGE / video), scores_only=scores_only)
        with part.writing() as write:
            async for event in service.recording(options, FOOTAGE / video):
                write(event)
    folder.write(parts, ())


def measure(out: Path, videos: list[str], column: str, resamples: int) -> dict[str, Any]:
    lines = (FOOTAGE / "labels.csv").read_text().splitlines()
    rows = [line.split(",") for line in lines[1:] if line.split(",")[0] in videos]
    (out / "labels.csv").write_text("\n".join([lines[0], *map(",".join, rows)]))
    results = read_results(out, column)
    report = report_scores(pair_videos(results, read_labels(out / "labels.csv"), None), read_alarms(results), resamples)

    incidents = [json.loads(line) for line in (out / "incidents.jsonl").read_text().splitlines()]
    standing = [incident for incident in incidents if incident["verdict"] != "dismissed"]
    missed, false, fits = [], [], []
    for video, label, start_s, end_s in rows:
        own = [incident for incident in standing if incident["stream"].endswith(video)]
        if label == "normal":
            false += [video] * bool(own)
        elif found := [i for i in own if i["start_s"] <= float(end_s) and i["end_s"] >= float(start_s)]:
            fits += [incident["tags"][:1] == [FITTING_TAGS[label]] for incident in found]
        else:
            missed.append(video)
    return report | {"missed": missed, "normal_clips_alarming": false, "first_tag_fits": [sum(fits), len(fits)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", choices=["choosing", "held-out", "all"], default="held-out")
    parser.add_argument("--only", nargs="*", default=[""], help="folders of the footage")
    parser.add_argument("--profile", default="cpu")
    parser.add_argument("--tuning", type=yaml.safe_load, default={}, help="changes to the profile, as YAML")
    parser.add_argument("--sensitivity", type=float)
    parser.add_argument("--scores-only", action="store_true")
    parser.add_argument("--column", default="score")
    parser.add_argument("--resamples", type=int, default=0)
    parser.add_argument("--cache", type=Path, default=Path("build/answers.db"))
    parser.add_argument("--out", type=Path, help="keep the results here")
    arguments = parser.parse_args()

    wanted = {"choosing": [True], "held-out": [False], "all": [True, False]}[arguments.split]
    videos = [video for video in LABELS if is_for_choosing(video) in wanted and video.startswith(tuple(arguments.only))]
    settings = load_settings(profile=arguments.profile, tuning=arguments.tuning, sensitivity=arguments.sensitivity)
    profile = settings.resolved_profile()
    service = Service(settings, profile, cached_stages(profile, arguments.cache))
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        asyncio.run(analyze(service, videos, out, scores_only=arguments.scores_only))
        print(json.dumps(measure(out, videos, arguments.column, arguments.resamples), indent=1))


if __name__ == "__main__":
    main()
