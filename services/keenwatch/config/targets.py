"""Webhooks and the MQTT broker, which get every update."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from keenwatch.config.strict import Port, Strict, UserPath, matching

TargetName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


def _is_a_free_header(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError("a header's name is letters, digits, _ and -")
    if re.fullmatch(r"webhook-.*|content-length|(accept|content|transfer)-encoding|traceparent", name.lower()):
        raise ValueError("Keenwatch sets this header itself")
    return name


HeaderName = Annotated[str, AfterValidator(_is_a_free_header)]
HeaderValue = Annotated[SecretStr, matching(r"[!-~]([ -~]*[!-~])?", "one line of ASCII, with no space at either end")]


class Webhook(Strict):
    url: Annotated[SecretStr, matching(r"https?://[^\s/]\S*", "an http:// or https:// URL")]
    """Each update is posted here."""
    secret: Annotated[
        SecretStr,
        matching(r"(whsec_)?([A-Za-z0-9+/]{4}){6,}([A-Za-z0-9+/]{2,3}=*)?", "base64, from `openssl rand -base64 32`"),
    ]
    """Signs each request, as Standard Webhooks specifies. Make one with `openssl rand -base64 32`."""
    headers: dict[HeaderName, HeaderValue] = Field({})
    """Added to each request, such as `Authorization`. Their values are treated as secrets."""


class Mqtt(Strict):
    host: str = Field(min_length=1)
    """The broker's name or address."""
    port: Port = 1883
    """The broker's port."""
    username: str | None = None
    """For the broker."""
    password: SecretStr | None = None
    """For the broker."""
    tls: bool = False
    """Connect with TLS, and check the broker's certificate."""
    tls_ca: UserPath | None = None
    """A certificate to trust for the broker, in place of the system's."""
    prefix: TargetName = "keenwatch"
    """The first level of every topic."""
    discovery_prefix: TargetName = "homeassistant"
    """Where Home Assistant looks for devices."""
