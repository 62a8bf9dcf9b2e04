"""`keenwatch calibrate`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from keenwatch.cli.options import Config, DeviceName, ModelName, ProfileName, Videos
from keenwatch.core.errors import InputError


def calibrate(
    videos: Videos,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("calibration.json"),
    camera: Annotated[str, typer.Option(help="Use this camera's context, rules and regions from the config.")] = "",
    config: Config = None,
    profile: ProfileName = None,
    model: ModelName = None,
    device: DeviceName = None,
) -> None:
    """Learn a model's or a camera's baseline from footage in which nothing abnormal happens. It needs no labels."""
    from rich.console import Console
    from rich.progress import track

    from keenwatch.analysis.scoring.calibrate import learn_calibration
    from keenwatch.config.settings import load_settings
    from keenwatch.stages.building import local_stages
    from keenwatch.stages.fitting import fit
    from keenwatch.video.search import find_videos

    settings = load_settings(config, profile=profile, model=model, device=device)
    if camera and camera not in settings.cameras:
        raise InputError(f"the config has no camera named {camera}")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"{out}: --out must name a file in a folder that exists")
    (resolved, seats), console = fit(settings), Console(stderr=True)
    found = track(
        [*map(Path, find_videos(videos))],
        "Calibrating",
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    stages = local_stages(resolved, seats=seats)
    calibration = asyncio.run(learn_calibration(found, resolved, settings.camera(camera), stages))
    out.write_text(calibration.model_dump_json(indent=2) + "\n", encoding="utf-8")
    where = f"under cameras.{camera}" if camera else "at the top level"
    print(f"Wrote {out} from {calibration.videos} videos. To use it, put `calibration: {out}` {where} of the config.")
