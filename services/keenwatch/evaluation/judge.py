"""Have a model behind an OpenAI-compatible endpoint rate descriptions against their references."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import httpx
from pydantic import BaseModel, Field

from keenwatch.core.errors import InputError
from keenwatch.evaluation.references import Described

DEFAULT_PROMPT = Path(__file__).with_name("judge_prompt.txt")
_TIMEOUT_S = 120.0
_RETRY_WAITS_S = (1.0, 4.0, 16.0)


class _Rating(BaseModel):
    reasonability: float = Field(ge=0, le=1)
    detail: float = Field(ge=0, le=1)
    consistency: float = Field(ge=0, le=1)


@dataclass(frozen=True)
class Judge:
    url: str  # the API's base, which usually ends in /v1
    model: str
    prompt: str
    api_key: str | None = field(default=None, repr=False)

    def measure(self, pairs: Sequence[Described]) -> dict[str, float]:
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        try:
            with httpx.Client(base_url=self.url, headers=headers, timeout=_TIMEOUT_S) as client:
                ratings = [self._rate(client, pair) for pair in pairs]
        except httpx.HTTPStatusError as error:
            answer = " ".join(error.response.text.split())[:200]
            raise InputError(f"the judge at {self.url} answered {error.response.status_code}: {answer}") from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise InputError(f"cannot reach the judge at {self.url}: {error}") from error
        return {name: fmean(getattr(rating, name) for rating in ratings) for name in _Rating.model_fields}

    def _rate(self, client: httpx.Client, pair: Described) -> _Rating:
        texts = json.dumps({"reference": pair.reference, "description": pair.description}, ensure_ascii=False)
        messages = [{"role": "system", "content": self.prompt}, {"role": "user", "content": texts}]
        response = _post(client, {"model": self.model, "messages": messages, "temperature": 0})
        try:
            answer = response.json()["choices"][0]["message"]["content"]
            # Models wrap the object in a code fence, or reason before it.
            return _Rating.model_validate_json(answer[answer.rindex("{") : answer.rindex("}") + 1])
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"the judge at {self.url} gave no three ratings from 0 to 1 for {pair.video}: {response.text[:200]!r}"
            ) from error


def _post(client: httpx.Client, request: dict[str, object]) -> httpx.Response:
    """A rate limit or a busy server must not lose the ratings that were already paid for."""
    for wait_s in (*_RETRY_WAITS_S, None):
        response = client.post("chat/completions", json=request)
        if wait_s is None or not (response.status_code == httpx.codes.TOO_MANY_REQUESTS or response.is_server_error):
            break
        time.sleep(wait_s)
    return response.raise_for_status()
