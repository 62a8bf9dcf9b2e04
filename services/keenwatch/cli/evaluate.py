"""`keenwatch evaluate`."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from keenwatch.core.errors import InputError


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `keenwatch analyze` wrote.")],
    labels: Annotated[
        Path,
        typer.Option(help="A table of video,label and optionally start_s,end_s,camera; or a benchmark's annotations."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object, with measures as fractions.")] = False,
    column: Annotated[str, typer.Option(help="The column of decisions.parquet to measure.")] = "score",
    fps: Annotated[
        float | None,
        typer.Option(help="Frame rate where videos.parquet gives none: 30, or 24 with XD-Violence's own file."),
    ] = None,
    resamples: Annotated[
        int, typer.Option(min=0, help="Add 95% confidence intervals from this many resamples of the videos.")
    ] = 0,
    plots: Annotated[Path | None, typer.Option(help="Draw curves and each video's scores into this folder.")] = None,
    boxes: Annotated[
        Path | None, typer.Option(help="A table of video,time_s,x1,y1,x2,y2: run the localizer and add TIoU.")
    ] = None,
    profile: Annotated[str | None, typer.Option(help="The profile whose localizer --boxes runs.")] = None,
    model: Annotated[str | None, typer.Option(help="A hub name or folder in place of the profile's model.")] = None,
    descriptions: Annotated[
        Path | None, typer.Option(help="A table of video,description: add BLEU, ROUGE-L, METEOR and CIDEr.")
    ] = None,
    judge_url: Annotated[
        str | None,
        typer.Option(help="An OpenAI-compatible API that rates --descriptions. Its key is KEENWATCH_JUDGE_API_KEY."),
    ] = None,
    judge_model: Annotated[str | None, typer.Option(help="The model to ask at --judge-url.")] = None,
    judge_prompt: Annotated[Path | None, typer.Option(help="A text file that replaces the judge's prompt.")] = None,
) -> None:
    """Measure results against labels: when, where, and what."""
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"--fps is {fps:g}; it must be a positive number")
    if (judge_url or judge_model or judge_prompt) and not (judge_url and judge_model and descriptions):
        raise InputError("a judge needs --judge-url, --judge-model and --descriptions together")

    from keenwatch.core.tables import read_text
    from keenwatch.evaluation.boxes import locate_frames, read_boxes
    from keenwatch.evaluation.incidents import read_alarms
    from keenwatch.evaluation.labels import read_labels
    from keenwatch.evaluation.references import read_references
    from keenwatch.evaluation.results import read_results
    from keenwatch.evaluation.videos import pair_videos

    # Every table is read first, so that a mistake in one shows before a model has run for an hour.
    results = read_results(folder, column)
    videos = pair_videos(results, read_labels(labels), fps)
    alarms = read_alarms(results)
    annotations = read_boxes(boxes, results) if boxes else None
    described = read_references(descriptions, results) if descriptions else None

    from keenwatch.evaluation.display import print_report
    from keenwatch.evaluation.report import add_tiou, report_scores

    report = report_scores(videos, alarms, resamples)
    if plots:
        with _needs_extra("plots"):
            from keenwatch.evaluation.plots import write_plots
        write_plots(videos, plots)
    if described:
        with _needs_extra("descriptions"):
            from keenwatch.evaluation.descriptions import measure_descriptions
        report["descriptions"] = measure_descriptions(described)
        if report["descriptions"]["meteor"] is None:
            report["notes"].append("METEOR needs WordNet: python -m nltk.downloader wordnet")
    if described and judge_url and judge_model:
        from keenwatch.evaluation.judge import DEFAULT_PROMPT, Judge

        prompt = read_text(judge_prompt or DEFAULT_PROMPT)
        judge = Judge(judge_url, judge_model, prompt, os.environ.get("KEENWATCH_JUDGE_API_KEY"))
        report["judge"] = judge.measure(described)
    if annotations:
        add_tiou(report, locate_frames(annotations, results, profile, model), resamples)

    if as_json:
        print(json.dumps(report, allow_nan=False))
    else:
        print_report(report)


@contextmanager
def _needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"--{extra} needs {error.name}; in Keenwatch's source folder, run: pip install '.[{extra}]'"
        ) from error
