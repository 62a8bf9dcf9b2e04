"""Hold a reply to a JSON schema, with llguidance."""

import json
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from keenwatch.models.family import Family

# One fixed layout, the one that models write unprompted: free whitespace would let a reply go on without end.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def with_fixed_layout(schema: str) -> str:
    return json.dumps(json.loads(schema) | {"x-guidance": _LAYOUT})


class Constraint:
    def __init__(self, matcher: Any) -> None:
        self._matcher = matcher

    def choose(self, logits: Tensor) -> int:
        """Take the likeliest token that the schema allows next."""
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)[: len(logits)]
        token = int(logits.masked_fill(allowed.to(logits.device) == 0, -torch.inf).argmax())
        self._matcher.consume_token(token)
        if self._matcher.is_error():
            raise ValueError(f"cannot follow the JSON schema: {self._matcher.get_error()}")
        return token

    @property
    def complete(self) -> bool:
        return bool(self._matcher.is_stopped())


class Schemas:
    def __init__(self, family: Family) -> None:
        self._family = family

    def constraint(self, schema: str) -> Constraint:
        from llguidance import LLMatcher

        grammar = LLMatcher.grammar_from_json_schema(with_fixed_layout(schema))
        return Constraint(LLMatcher(self._vocabulary, grammar, log_level=0))

    @cached_property
    def _vocabulary(self) -> Any:
        from llguidance.hf import from_tokenizer

        tokenizer: Any = self._family.tokenizer
        return from_tokenizer(tokenizer, max(len(tokenizer), self._family.config.vocab_size))
