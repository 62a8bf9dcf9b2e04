"""`keenwatch cameras`."""

import json
import sys
from typing import Annotated, Any

import typer

from keenwatch.cli.options import Config, Context, Rules, Sensitivity, Server, SitePrior, Yes, Zones, named
from keenwatch.core.errors import InputError

app = typer.Typer(help="Manage a running server's cameras.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Letters, digits, _ and -.")]
Username = Annotated[str, typer.Option(help="In place of the one in the URL.")]
Password = Annotated[
    str, typer.Option(envvar="KEENWATCH_CAMERA_PASSWORD", help="As it is, with no encoding.", show_default=False)
]


@app.command()
def add(
    name: Name,
    url: Annotated[str, typer.Argument(help="RTSP, RTMP, HLS, or MJPEG over HTTP.")],
    username: Username = "",
    password: Password = "",
    site_prior: SitePrior = None,
    context: Context = None,
    sensitivity: Sensitivity = None,
    rule: Rules = None,
    zone: Zones = None,
    server: Server = None,
    config: Config = None,
) -> None:
    """Start watching a camera. The server remembers it."""
    from keenwatch.cli.connection import connected

    options: dict[str, Any] = {"site_prior": site_prior, "context": context, "sensitivity": sensitivity}
    options |= _rules_and_zones(named("rule", rule), named("zone", zone))
    with connected(config, server) as client:
        camera = client.add_camera(name, url, username=username, password=password, **options)
    print(f"Added {camera.name}: {camera.url}")


@app.command()
def change(
    name: Name,
    url: Annotated[str, typer.Option(help="A new source. On another host, it needs the password again.")] = "",
    username: Username = "",
    password: Password = "",
    forget_login: Annotated[bool, typer.Option("--forget-login", help="Drop the stored login.")] = False,
    site_prior: SitePrior = None,
    context: Context = None,
    sensitivity: Sensitivity = None,
    rule: Rules = None,
    zone: Zones = None,
    server: Server = None,
    config: Config = None,
) -> None:
    """Change a camera. What is not given stays as it is, and `--rule NAME=` or `--zone NAME=` removes one."""
    from keenwatch.cli.connection import connected
    from keenwatch_client.v1 import keenwatch_pb2 as pb

    source = pb.CameraSource(url=url, username=username, password=password, forget_login=forget_login)
    with connected(config, server) as client:
        options = next((camera.options for camera in client.cameras() if camera.name == name), pb.StreamOptions())
        options.MergeFrom(pb.StreamOptions(site_prior=site_prior, context=context, sensitivity=sensitivity))
        rules, zones = named("rule", rule), named("zone", zone)
        for kept, given in ((options.rules, rules), (options.zones, zones)):
            for index in reversed(range(len(kept))):
                if kept[index].name in given:
                    del kept[index]
        given_rules, given_zones = ({key: value for key, value in each.items() if value} for each in (rules, zones))
        options.MergeFrom(pb.StreamOptions(**_rules_and_zones(given_rules, given_zones)))
        camera = client.update_camera(name, source=source, options=options)
    print(f"Changed {camera.name}: {camera.url}")


@app.command("try")
def try_rules(name: Name, rule: Rules = None, zone: Zones = None, server: Server = None, config: Config = None) -> None:
    """Score rules on a camera's latest picture, without saving them. Above 0.5 would alarm."""
    from keenwatch.cli.connection import connected

    given = _rules_and_zones(named("rule", rule), named("zone", zone))
    if not given["rules"]:
        raise InputError("give a rule to try, as in: --rule 'intruder={object: person}'")
    with connected(config, server) as client:
        for each in given["rules"]:
            tried = client.try_rule(name, each, zones=given["zones"])
            print(f"{each['name']}: {tried.probability:.2f}" + f", {len(tried.boxes)} found" * ("object" in each))


@app.command("list")
def list_cameras(
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
    server: Server = None,
    config: Config = None,
) -> None:
    """Show each camera and its state, and any trouble with storage or alerts."""
    from keenwatch.cli.connection import connected
    from keenwatch_client.results import enum_word

    with connected(config, server) as client:
        for part in client.status().parts:
            if part.error:
                print(f"{part.name}: {part.error} ({part.waiting} waiting)", file=sys.stderr)
        cameras = client.cameras()
    width = max((len(camera.name) for camera in cameras), default=0)
    for camera in cameras:
        row = {"name": camera.name, "state": enum_word(camera, "state"), "url": camera.url, "detail": camera.detail}
        line = f"{camera.name:{width}}  {row['state']:10}  {camera.url}  {camera.detail}".rstrip()
        print(json.dumps({**row, "since_s": camera.since_s}) if as_json else line)
    if not cameras:
        print("There are no cameras. Add one with: keenwatch cameras add NAME URL", file=sys.stderr)


@app.command()
def remove(name: Name, server: Server = None, config: Config = None) -> None:
    """Stop watching a camera. Its incidents stay."""
    from keenwatch.cli.connection import connected

    with connected(config, server) as client:
        client.remove_camera(name)
    print(f"Removed {name}")


@app.command()
def erase(
    name: Annotated[str, typer.Argument(help="A camera's name, past or present, or a recording's.")],
    yes: Yes = False,
    server: Server = None,
    config: Config = None,
) -> None:
    """Delete all that is stored under a name for good: incidents, clips, scores and moments."""
    from keenwatch.cli.connection import connected

    if not yes:
        typer.confirm(f"Erase the whole history of {name} for good?", abort=True)
    with connected(config, server) as client:
        count = client.erase(stream=name)
    print(f"Erased the history of {name}. Incidents: {count}")


def _rules_and_zones(rules: dict[str, Any], zones: dict[str, Any]) -> dict[str, Any]:
    from keenwatch.config.camera import Camera, rule_options
    from keenwatch.config.strict import validated

    given = validated(Camera, {"rules": rules, "zones": zones}, "options")
    return rule_options(given.rules, given.zones)
