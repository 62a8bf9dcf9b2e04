"""A model behind an OpenAI-compatible server."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr

from keenwatch.config.strict import Strict, matching, web_address


def _with_a_path(url: str) -> str:
    return f"{url.rstrip('/')}/v1" if re.fullmatch(r"https?://[^/]+/?", url) else url


class ModelServer(Strict):
    url: Annotated[str, AfterValidator(web_address), AfterValidator(_with_a_path)]
    """The API's base, such as `http://127.0.0.1:11434/v1`. With no path, `/v1` is added."""
    model: str = Field(min_length=1)
    """A vision model, by the server's name for it."""
    api_key: Annotated[SecretStr, matching(r"[!-~]+", "ASCII characters with no spaces")] | None = None
    """Sent as a bearer token."""
    timeout_s: PositiveFloat = 120
    """For one request, including any time in which the server loads its model."""
    at_once: PositiveInt = 2
    """The most requests that one replica has open at a time."""
