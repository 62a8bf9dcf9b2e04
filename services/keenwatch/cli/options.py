"""Options that several commands share."""

from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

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
    list[str] | None,
    typer.Option(
        metavar="NAME=RULE",
        help="Also alarm on this: fence='someone climbs the fence', or intruder='{object: person, zone: drive}'.",
    ),
]
Zones = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=CORNERS", help="A polygon for rules: drive='[[0.1, 0.5], [0.6, 0.5], [0.6, 1]]'."),
]
ProfileName = Annotated[
    str | None,
    typer.Option(
        help="cpu, gpu, paper-parsee, paper-parsee-low-latency, paper-urf or a YAML file.",
        show_default="by the hardware",
    ),
]
DeviceName = Annotated[str | None, typer.Option(help="cpu, cuda or auto.", show_default="the profile's")]
ModelName = Annotated[str | None, typer.Option(help="A hub name or a folder, in place of the profile's model.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="From this local time: 2027-01-31, or '2027-01-31 18:00'.")
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Up to this local time, or to the end of this day.")]


def time_bounds(since: str | None, until: str | None) -> dict[str, float]:
    """As the `since_s` and `until_s` of a request."""
    bounds = {}
    for option, text in (("since", since), ("until", until)):
        if text:
            is_a_whole_day = option == "until" and len(text.strip()) <= len(date.max.isoformat())
            try:
                moment = datetime.fromisoformat(text.strip().upper()) + timedelta(days=is_a_whole_day)
                bounds[f"{option}_s"] = moment.timestamp()
            except (ValueError, OverflowError):
                raise InputError(f"--{option} needs a date, and perhaps a time, as in: '2027-01-31 18:00'") from None
    return bounds


def named(option: str, given: list[str] | None) -> dict[str, Any]:
    """Values by name. One that starts with a bracket is written as in the config file."""
    from keenwatch.config.yaml_file import parse_yaml

    values = {}
    for text in given or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--{option} needs a name, as in: --{option} 'name={text}'")
        values[name] = parse_yaml(value, f"--{option} {name}") if value.lstrip().startswith(("{", "[")) else value
    return values
