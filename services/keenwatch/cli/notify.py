"""`keenwatch notify`."""

import time
from typing import Annotated

import typer

from keenwatch.cli.options import Config
from keenwatch.core.errors import InputError

app = typer.Typer(help="Check where messages go.", no_args_is_help=True)


@app.command("test")
def send_sample(name: Annotated[str, typer.Argument(help="A name under `notify`.")], config: Config = None) -> None:
    """Send a sample message from this machine, and say what the service answered. It needs no server."""
    from keenwatch.config.settings import load_settings
    from keenwatch.delivery.links import Links
    from keenwatch.delivery.notify.sender import Sender
    from keenwatch.delivery.notify.wording import Message
    from keenwatch.video.drawn import house_fire
    from keenwatch.video.pictures import to_jpeg

    settings = load_settings(config)
    if name not in settings.notify:
        raise InputError(f"there is no such name under `notify`; there are: {', '.join(settings.notify) or 'none'}")
    console, calm_house = Links(settings).console, to_jpeg(next(house_fire(1)))
    title = f"Test: Keenwatch, {settings.local_time(time.time()):%H:%M}"
    message = Message(title, ["Nothing has happened. This link should open the console."], console, calm_house)
    sender = Sender(settings.notify[name].url, console)
    try:
        service, loss = sender.check(), sender.send(message)
    except InputError as error:
        raise InputError(f"notify {name}: {error}") from None
    print(f"{service} took the message, but {loss}" if loss else f"{service} took the message")
