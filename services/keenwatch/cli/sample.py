"""`keenwatch sample`."""

from pathlib import Path
from typing import Annotated

import typer


def sample(path: Annotated[Path, typer.Argument(help="Where to write the MP4.")]) -> None:
    """Draw a short clip of a house that catches fire, to try Keenwatch on."""
    from keenwatch.video.drawn import house_fire
    from keenwatch.video.writer import write_video

    write_video(path, house_fire(fps=10), fps=10)
