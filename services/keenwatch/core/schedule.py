"""Times of the week, such as "Mon-Fri 18:00-07:00", on the clock of the place."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = 24 * 60
_HOURS = re.compile(r"(\d{1,2})[:.](\d\d)-(\d{1,2})[:.](\d\d)")
_EXPECTED = 'expected days, hours or both, such as "Mon-Fri 18:00-07:00", with ";" between several'


@dataclass(frozen=True)
class Schedule:
    spans: tuple[tuple[int, int], ...]
    """The start and the length of each, in minutes from midnight before Monday."""

    @staticmethod
    @lru_cache(maxsize=1024)
    def parse(text: str) -> "Schedule":
        """Hours that pass midnight belong to the day on which they start."""
        plain = re.sub(r"\s*(?:[-\N{EN DASH}]|\bto\b)\s*", "-", text.lower())
        if not (spans := [span for part in plain.split(";") for span in _spans(re.findall(r"[^\s,]+", part))]):
            raise ValueError(_EXPECTED)
        return Schedule(tuple(spans))

    def includes(self, local: datetime) -> bool:
        """By the wall clock, so a span is an hour longer or shorter on the nights when daylight saving changes."""
        minute = local.weekday() * _DAY + local.hour * 60 + local.minute
        return any((minute - start) % (7 * _DAY) < length for start, length in self.spans)


def _spans(words: list[str]) -> list[tuple[int, int]]:
    days = [day for word in words if not word[0].isdigit() for day in _days(word)]
    hours = [_hours(word) for word in words if word[0].isdigit()]
    if _has_days_between_hours(words):
        raise ValueError(_EXPECTED)
    spans = [(day * _DAY + start, length) for day in days or range(7) for start, length in hours or [(0, _DAY)]]
    return spans if words else []


def _has_days_between_hours(words: list[str]) -> bool:
    """In "Mon 09:00-12:00, Tue 13:00-15:00", it is unclear which hours are whose."""
    order = "".join("h" if word[0].isdigit() else "d" for word in words)
    return not re.fullmatch("d*h*|h*d*", order)


def _days(word: str) -> list[int]:
    first, dash, last = word.partition("-")
    start = _day(first)
    return [(start + step) % 7 for step in range((_day(last) - start) % 7 + 1 if dash else 1)]


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise ValueError(_EXPECTED)


def _hours(word: str) -> tuple[int, int]:
    if not (match := _HOURS.fullmatch(word)):
        raise ValueError(_EXPECTED)
    start_hour, start_minute, end_hour, end_minute = map(int, match.groups())
    start, end = 60 * start_hour + start_minute, 60 * end_hour + end_minute
    if max(start_minute, end_minute) > 59 or start >= _DAY or end > _DAY:
        raise ValueError("hours are from 00:00 to 24:00")
    return start, (end - start) % _DAY or _DAY
