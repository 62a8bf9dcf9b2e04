"""The form that says what to look for, as `StreamOptions`. The service checks the values."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Annotated

from pydantic import BaseModel, Field

from keenwatch.config.camera import Camera
from keenwatch.core.errors import InputError
from keenwatch.core.limits import MAX_RULES
from keenwatch.store.words import folded
from keenwatch_client.v1 import keenwatch_pb2 as pb

_RULE_FIELDS = [field.name for field in pb.Rule.DESCRIPTOR.fields]
_NAME_WORDS = 5
_NAME_LENGTH = 48


class OptionsForm(BaseModel):
    sensitivity: float | None = None
    context: str = ""
    site_prior: str = ""
    # One entry in each list for a rule.
    rule_text: list[str] = []
    rule_name: list[str] = []
    rule_unless: list[str] = []
    rule_object: list[str] = []
    rule_zone: list[str] = []
    rule_during: list[str] = []
    rule_for_s: list[float] = []
    rule_at_least: list[Annotated[int, Field(ge=1, lt=2**32)]] = []
    rule_sensitivity: list[float] = []
    zone_name: list[str] = []
    zone_corners: list[str] = []
    """Percentages, as in "10,50 60,50 60,100"."""
    # Percentages, with one entry in each list for a region.
    left: list[float] = []
    top: list[float] = []
    right: list[float] = []
    bottom: list[float] = []

    def options(self, inherited: Camera, saved: Sequence[pb.Rule] = ()) -> pb.StreamOptions:
        """What is left empty, or at the config's value, stays unset and so goes on following the config."""
        corners = zip(self.left, self.top, self.right, self.bottom, strict=False)
        return pb.StreamOptions(
            sensitivity=None if self.sensitivity == inherited.sensitivity else self.sensitivity,
            context=self.context.strip() or None,
            site_prior=self.site_prior.strip() or None,
            rules=self._rules(saved),
            zones=self.zones(),
            ignore=[pb.Region(x1=x1 / 100, y1=y1 / 100, x2=x2 / 100, y2=y2 / 100) for x1, y1, x2, y2 in corners],
        )

    def rule(self, row: int) -> pb.Rule:
        given = {name: values[row] for name in _RULE_FIELDS if row < len(values := getattr(self, f"rule_{name}"))}
        given |= {name: value.strip() for name, value in given.items() if isinstance(value, str)}
        rule = pb.Rule(**given)
        rule.at_least *= rule.at_least > 1  # One is the default, and stays unset.
        return rule

    def zones(self) -> list[pb.Zone]:
        named = [(name.strip(), corners) for name, corners in zip(self.zone_name, self.zone_corners, strict=False)]
        if len(dict(named)) < len(named):
            raise InputError("two zones have the same name")
        try:
            return [pb.Zone(name=name, corners=map(_corner, corners.split())) for name, corners in named]
        except ValueError:
            raise InputError("a zone's corners are percentages, such as 10,50 60,50 60,100") from None

    def _rules(self, saved: Sequence[pb.Rule]) -> list[pb.Rule]:
        """An automatic name lasts for as long as its rule's words do."""
        rules = [rule for rule in map(self.rule, range(len(self.rule_text))) if _words(rule)]
        for old in filter(has_automatic_name, saved):
            same = next((rule for rule in rules if not rule.name and _words(rule) == _words(old)), None)
            if same and all(rule.name != old.name for rule in rules):
                same.name = old.name
        for index, rule in enumerate(rules):
            taken = [each.name for each in rules]
            rule.name = rule.name or next(name for name in _names_for(_words(rule)) if name not in taken)
            if rule.name in taken[:index]:
                raise InputError(f"two rules are named {rule.name}")
        return rules


def has_automatic_name(rule: pb.Rule) -> bool:
    return rule.name in islice(_names_for(_words(rule)), MAX_RULES + 1)


def _words(rule: pb.Rule) -> str:
    return rule.text or f"{rule.object} {rule.zone}" * bool(rule.object)


def _corner(text: str) -> pb.Point:
    x, y = text.split(",")
    return pb.Point(x=float(x) / 100, y=float(y) / 100)


def _names_for(text: str) -> Iterator[str]:
    stem = "_".join(re.findall(r"[a-z][a-z0-9]*", folded(text))[:_NAME_WORDS])[:_NAME_LENGTH] or "rule"
    yield stem
    yield from (f"{stem}_{number}" for number in count(1))
