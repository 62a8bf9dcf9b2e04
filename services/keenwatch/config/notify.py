"""Who is sent a message, and about what."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, SecretStr

from keenwatch.config.rules import During
from keenwatch.config.strict import Strict

Names = Annotated[tuple[str, ...], Field(min_length=1)]


class Notify(Strict):
    url: SecretStr
    """Any Apprise address, such as `ntfys://HOST/TOPIC`."""
    cameras: Names | None = None
    """Only these cameras and pushed streams. The default is all."""
    kinds: Names | None = None
    """Only incidents of these kinds, such as `fire` or a rule's name. The default is all."""
    during: During = ""
    """Only at these local times, such as `Mon-Fri 18:00-07:00`. The default is always."""
    cooldown_s: NonNegativeFloat = 60
    """After a message, more incidents of its camera and kind are only counted for this long."""
    wait_s: NonNegativeFloat = 0
    """How long a message may wait for the incident's second look. One that is dismissed by then sends none."""
    offline_s: PositiveFloat | None = 60
    """A camera that is offline or unscored for this long sends a message, whatever `kinds` says. `null` sends none."""
