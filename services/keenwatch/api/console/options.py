"""The form that says what to look for, as `StreamOptions`. The service checks the values."""

import re
from collections.abc import Iterator
from itertools import count

from pydantic import BaseModel

from keenwatch.config.camera import Camera
from keenwatch.core.errors import InputError
from keenwatch_client.v1 import keenwatch_pb2 as pb

_NAME_WORDS = 5
_NAME_LENGTH = 48


class OptionsForm(BaseModel):
    sensitivity: float | None = None
    context: str = ""
    site_prior: str = ""
    rule_text: list[str] = []
    rule_name: list[str] = []
    # Percentages, with one entry in each list for a region.
    left: list[float] = []
    top: list[float] = []
    right: list[float] = []
    bottom: list[float] = []

    def options(self, inherited: Camera) -> pb.StreamOptions:
        """What is left empty, or at the config's value, stays unset and so goes on following the config."""
        corners = zip(self.left, self.top, self.right, self.bottom, strict=False)
        return pb.StreamOptions(
            sensitivity=None if self.sensitivity == inherited.sensitivity else self.sensitivity,
            context=self.context.strip() or None,
            site_prior=self.site_prior.strip() or None,
            rules=self._rules(),
            ignore=[pb.Region(x1=x1 / 100, y1=y1 / 100, x2=x2 / 100, y2=y2 / 100) for x1, y1, x2, y2 in corners],
        )

    def _rules(self) -> list[pb.Rule]:
        rules: dict[str, str] = {}
        for given, text in zip(self.rule_name, self.rule_text, strict=False):
            if text.strip():
                name = given or next(name for name in _names_for(text) if name not in (*rules, *self.rule_name))
                if name in rules:
                    raise InputError(f"two rules are named {name}")
                rules[name] = text.strip()
        return [pb.Rule(name=name, text=text) for name, text in rules.items()]


def _names_for(text: str) -> Iterator[str]:
    """One word alone could be a proposition's name or a column's, so it gets a number."""
    words = re.findall(r"[a-z][a-z0-9]*", text.lower())[:_NAME_WORDS]
    stem = "_".join(words)[:_NAME_LENGTH] or "rule"
    if len(words) > 1:
        yield stem
    yield from (f"{stem}_{number}" for number in count(1))
