"""Requests to an OpenAI-compatible server, and its failures in one line."""

import base64
import io
import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import openai
from numpy.typing import NDArray
from PIL import Image

from keenwatch.core.errors import UnavailableError
from keenwatch.core.priorities import Priority
from keenwatch.models.admission import Admission

Pictures = Sequence[NDArray[np.uint8]]

_PING_S = 15
_THINKING = re.compile(r"^.*</think>|<think>.*$", re.DOTALL)
_REFUSALS = (400, 413, 422, 500, 501)  # llama.cpp and Ollama answer 500 to some requests that they cannot serve.


class RefusedError(UnavailableError):
    """The server is there, but will not take this request as it is."""


@dataclass(frozen=True)
class Answer:
    text: str
    has_thought: bool
    first_tokens: Mapping[str, float]
    """The likeliest, with their log-probabilities. Empty if the server gave none."""


class ServerClient:
    def __init__(self, url: str, model: str, api_key: str | None, timeout_s: float, at_once: int) -> None:
        self.url, self.model, self._key = url, model, api_key
        self._admission = Admission(at_once)
        # Pictures go to the address that was given and no other: not through a proxy, nor after a redirect.
        http = openai.DefaultAsyncHttpxClient(
            trust_env=False, follow_redirects=False, verify=ssl.create_default_context()
        )
        # With no key of its own, the library would send the user's OPENAI_API_KEY.
        self._client = openai.AsyncOpenAI(
            base_url=url, api_key=api_key or "none", timeout=timeout_s, max_retries=0, http_client=http
        )

    async def ping(self) -> None:
        with self._in_one_line():
            try:
                await self._client.models.with_raw_response.list(timeout=_PING_S)
            except openai.APIStatusError as error:
                if error.status_code not in (404, 405, *_REFUSALS):  # Not every server lists its models.
                    raise

    async def chat(self, pictures: Pictures, text: str, priority: Priority, lead: str = "", **options: Any) -> Answer:
        """`lead` starts the reply, on a server that goes on from an unfinished turn."""
        content = [*({"type": "image_url", "image_url": {"url": _data_url(each)}} for each in pictures)]
        messages: Any = [{"role": "user", "content": [*content, {"type": "text", "text": text}]}]
        messages += [{"role": "assistant", "content": lead}] if lead else []
        async with self._admission.place(priority):
            with self._in_one_line():
                completion = await self._client.chat.completions.create(
                    model=self.model, messages=messages, temperature=0, **options
                )
                choice = completion.choices[0]
                said, extra = choice.message.content or "", choice.message.model_extra or {}
                tokens = choice.logprobs.content[0].top_logprobs if choice.logprobs and choice.logprobs.content else ()
                answered = _THINKING.sub("", said)
                has_thought = answered != said or bool(extra.get("reasoning") or extra.get("reasoning_content"))
                return Answer(answered, has_thought, {each.token: float(each.logprob) for each in tokens})

    @contextmanager
    def _in_one_line(self) -> Iterator[None]:
        server = f"the model server at {self.url}"
        try:
            yield
        except openai.APITimeoutError:
            raise UnavailableError(f"{server} did not answer in time") from None
        except openai.APIConnectionError as error:
            raise UnavailableError(f"{server} cannot be reached: {error.__cause__ or error}") from None
        except openai.APIStatusError as error:
            said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body)
            said = " ".join((said.replace(self._key, "***") if self._key else said).split())[:200]
            kind = RefusedError if error.status_code in _REFUSALS else UnavailableError
            raise kind(f"{server} answered {error.status_code}: {said}") from None
        except (openai.APIError, AttributeError, IndexError, TypeError, ValueError):
            raise UnavailableError(f"{server} does not answer as an OpenAI-compatible API does") from None


def _data_url(picture: NDArray[np.uint8]) -> str:
    """Ollama fetches no address, so the picture itself is sent."""
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
