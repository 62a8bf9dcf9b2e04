"""`keenwatch analyze`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from keenwatch.cli.options import (
    Config,
    Context,
    DeviceName,
    ModelName,
    ProfileName,
    Rules,
    Sensitivity,
    SitePrior,
    Videos,
    Zones,
    named,
)
from keenwatch.core.errors import InputError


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
    site_prior: SitePrior = None,
    context: Context = None,
    sensitivity: Sensitivity = None,
    rule: Rules = None,
    zone: Zones = None,
    jobs: Annotated[int, typer.Option(min=1, help="Videos at once. Raise it for a GPU or a cluster.")] = 2,
    config: Config = None,
    profile: ProfileName = None,
    model: ModelName = None,
    device: DeviceName = None,
) -> None:
    """Analyse recordings: decisions, incidents and a report."""
    from keenwatch.cli.batch import run_batch
    from keenwatch.config.settings import load_settings

    settings = load_settings(
        config,
        server=server,
        profile=profile,
        model=model,
        device=device,
        scorer=scorer and scorer.value,
        site_prior=site_prior,
        context=context,
        sensitivity=sensitivity,
        rules=named("rule", rule),
        zones=named("zone", zone),
    )
    if settings.server and (profile or model or device):
        raise InputError(
            "a server uses its own profile and model; give --profile, --model and --device to `keenwatch serve`"
        )
    raise typer.Exit(run_batch(videos, out, settings, scores_only=scores_only, jobs=jobs))
