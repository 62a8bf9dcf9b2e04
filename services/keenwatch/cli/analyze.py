"""`keenwatch analyze`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from keenwatch.cli.options import Config, ModelName, ProfileName, Videos
from keenwatch.errors import InputError


class Scorer(StrEnum):
    propositions = "propositions"
    captions = "captions"


def analyze(
    videos: Videos,
    out: Annotated[Path, typer.Option(help="The folder for results. A run that stopped resumes there.")] = Path(
        "keenwatch-out"
    ),
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Send the videos to a running server.")
    ] = None,
    scores_only: Annotated[bool, typer.Option("--scores-only", help="Stop after scores and incident times.")] = False,
    scorer: Annotated[Scorer | None, typer.Option(help="How to score.", show_default="the profile's")] = None,
    site_prior: Annotated[str | None, typer.Option(help='What counts as abnormal: "suspicious or violent".')] = None,
    context: Annotated[str | None, typer.Option(help='A line about the place: "This is a warehouse."')] = None,
    sensitivity: Annotated[float | None, typer.Option(help="From -3 to 3. Higher alarms sooner.")] = None,
    rule: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=TEXT", help='Also alarm on this: fence="someone climbs the fence".'),
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Videos at once. More than one pays on a GPU or a cluster.")] = 1,
    config: Config = None,
    profile: ProfileName = None,
    model: ModelName = None,
) -> None:
    """Analyse recordings: decisions, incidents and a report."""
    from keenwatch.cli.batch import run_batch
    from keenwatch.settings import load_settings

    if unnamed := [text for text in rule or () if "=" not in text]:
        raise InputError(f"--rule needs a name, as in: --rule 'name={unnamed[0]}'")
    settings = load_settings(
        config,
        server=server,
        profile=profile,
        model=model,
        scorer=scorer and scorer.value,
        site_prior=site_prior,
        context=context,
        sensitivity=sensitivity,
        rules=dict(text.split("=", 1) for text in rule or ()),
    )
    if settings.server and (profile or model):
        raise InputError("a server uses its own profile and model; give --profile and --model to `keenwatch serve`")
    raise typer.Exit(run_batch(videos, out, settings, scores_only=scores_only, jobs=jobs))
