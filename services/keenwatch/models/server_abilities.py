"""Find out what a model server and its model can do, by trying each thing on a drawn picture."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from keenwatch.core.errors import UnavailableError
from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.grounding import BOX_SCHEMA, box_extent, parse_box
from keenwatch.core.methods.tags import parse_tags
from keenwatch.core.methods.zones import overlap
from keenwatch.core.priorities import Priority
from keenwatch.models.server_client import Answer, Pictures, RefusedError, ServerClient

LOGPROBS = {"logprobs": True, "top_logprobs": 20}  # The most that Ollama and vLLM give by default.

_THINKING_TOKENS = 2048
# llama.cpp and vLLM read the first, and Ollama the second. A strict server refuses the one that it does not know.
_BY_TEMPLATE, _BY_EFFORT = {"chat_template_kwargs": {"enable_thinking": False}}, {"reasoning_effort": "none"}
_AGAINST_THINKING: tuple[dict[str, Any], ...] = ({**_BY_TEMPLATE, **_BY_EFFORT}, _BY_TEMPLATE, _BY_EFFORT, {})

_HEIGHT, _WIDTH = 336, 448
_SQUARE = Box(0, 0.6, 0.1, 0.9, 0.5, 1)  # Off the diagonal, so that swapped axes do not pass.
_COLOUR = "What colour is the large square? Answer in one word."
_WHERE = 'Find the red square. Answer in JSON, with its box as "bbox_2d" and your "confidence" from 0 to 1.'
_LIST = (
    'List the {} in this picture as short phrases, like ["first phrase", "second phrase"]. If there is none, answer [].'
)


@dataclass(frozen=True)
class Abilities:
    extras: dict[str, Any] = field(default_factory=dict)
    """What switches its thinking off."""
    thinks: bool = False
    """It does so all the same."""
    has_logprobs: bool = False
    has_schemas: bool = False
    box_units: str | None = None
    writes_well: bool = False

    def options(self, max_tokens: int, json_schema: str | None = None) -> dict[str, Any]:
        options = {"max_tokens": max_tokens + self.thinks * _THINKING_TOKENS, "extra_body": self.extras}
        if json_schema and self.has_schemas:
            schema = {"name": "answer", "schema": json.loads(json_schema), "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        return options

    @property
    def missing(self) -> list[str]:
        lacks = {
            "its thinking cannot be switched off, so it is slow": self.thinks,
            "it gives no log-probabilities, so an answer is only yes or no": not self.has_logprobs,
            "it follows no JSON schema, so a box may be lost": not self.has_schemas,
            "its boxes are wrong, so they come from motion": not self.box_units,
            "it cannot list what it sees, so it gives fixed tags, short descriptions and no second look": (
                not self.writes_well
            ),
        }
        return [text for text, is_lacking in lacks.items() if is_lacking]


async def find_abilities(client: ServerClient) -> Abilities:
    shown = _drawing()

    async def ask(text: str, options: dict[str, Any]) -> Answer:
        return await client.chat(shown, text, Priority.REVIEW, **options)

    for extras in _AGAINST_THINKING:
        try:
            colour = await ask(_COLOUR, Abilities(extras).options(16))
            break
        except RefusedError:
            if not extras:
                raise
    found = Abilities(extras, thinks=colour.has_thought and not colour.text.strip())
    if found.thinks:
        colour = await ask(_COLOUR, found.options(16))
    if "red" not in colour.text.lower():
        raise UnavailableError(f"{client.model} at {client.url} does not see pictures; name a vision model")

    with suppress(RefusedError):
        has_logprobs = not colour.has_thought and (await ask(_COLOUR, found.options(1) | LOGPROBS)).first_tokens
        found = replace(found, has_logprobs=bool(has_logprobs))
    with suppress(RefusedError, ValueError):
        # The question asks for no JSON, so only a server that enforces the schema gives any.
        forced = await ask(_COLOUR, replace(found, has_schemas=True).options(96, BOX_SCHEMA))
        found = replace(found, has_schemas=isinstance(json.loads(forced.text), dict))

    where = (await ask(_WHERE, found.options(96, BOX_SCHEMA))).text
    boxes = {
        units: parse_box(where, 0, *box_extent(units, (_HEIGHT, _WIDTH), 1)) for units in ("thousandths", "pixels")
    }
    box_units = next((units for units, box in boxes.items() if box and overlap(box, _SQUARE) > 0.5), None)
    shapes, animals = [parse_tags((await ask(_LIST.format(n), found.options(48))).text) for n in ("shapes", "animals")]
    return replace(found, box_units=box_units, writes_well=len(shapes) >= 2 and not animals)


def _drawing() -> Pictures:
    """A red square and a smaller blue disc."""
    picture = np.full((_HEIGHT, _WIDTH, 3), 235, np.uint8)
    y, x = np.mgrid[:_HEIGHT, :_WIDTH]
    is_square = (_SQUARE.x1 < x / _WIDTH) & (x / _WIDTH < _SQUARE.x2) & (_SQUARE.y1 < y / _HEIGHT)
    picture[is_square & (y / _HEIGHT < _SQUARE.y2)] = (220, 20, 20)
    picture[np.hypot(x - 110, y - 240) < 45] = (20, 40, 220)
    return [picture]
