"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Videos = Annotated[list[str], typer.Argument(metavar="VIDEO...", help="Video files, or folders to search for them.")]
Config = Annotated[Path | None, typer.Option(envvar="KEENWATCH_CONFIG", help="A YAML file of settings.")]
ProfileName = Annotated[
    str | None, typer.Option(help="cpu, gpu, paper-parsee, paper-urf or a YAML file. The default follows the hardware.")
]
ModelName = Annotated[str | None, typer.Option(help="A hub name or a folder, in place of the profile's model.")]
