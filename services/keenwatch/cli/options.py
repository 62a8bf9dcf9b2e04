"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from keenwatch.core.errors import InputError

Videos = Annotated[list[str], typer.Argument(metavar="VIDEO...", help="Video files, or folders to search for them.")]
Config = Annotated[Path | None, typer.Option(envvar="KEENWATCH_CONFIG", help="A YAML file of settings.")]
Server = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="A running server.", show_default="127.0.0.1:50051")
]
SitePrior = Annotated[str | None, typer.Option(help='What counts as abnormal: "suspicious or violent".')]
Context = Annotated[str | None, typer.Option(help='A line about the place: "This is a warehouse."')]
Sensitivity = Annotated[float | None, typer.Option(help="From -3 to 3. Higher alarms sooner.")]
Rules = Annotated[
    list[str] | None, typer.Option(metavar="NAME=TEXT", help='Also alarm on this: fence="someone climbs the fence".')
]
ProfileName = Annotated[
    str | None, typer.Option(help="cpu, gpu, paper-parsee, paper-urf or a YAML file. The default follows the hardware.")
]
ModelName = Annotated[str | None, typer.Option(help="A hub name or a folder, in place of the profile's model.")]


def named_rules(rules: list[str] | None) -> dict[str, str]:
    if unnamed := [text for text in rules or () if "=" not in text]:
        raise InputError(f"--rule needs a name, as in: --rule 'name={unnamed[0]}'")
    return dict(text.split("=", 1) for text in rules or ())
