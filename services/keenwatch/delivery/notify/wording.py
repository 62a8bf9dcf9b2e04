"""Put notices into words."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from keenwatch.core.incident import UNKNOWN_KIND
from keenwatch.delivery.links import Links
from keenwatch.delivery.notify.outbox import BACK, LocalTime, Notice

# A summary must fit Discord's 2,000 characters and ntfy's 4,096 bytes.
_NAME_CHARACTERS, _DETAIL_CHARACTERS = 64, 200
_SUMMARY_LINES, _TITLE_KINDS = 8, 3
_KINDS = {UNKNOWN_KIND: "something unusual", "break_in": "break-in"}


@dataclass(frozen=True)
class Message:
    title: str
    lines: Sequence[str]
    link: str
    jpeg: bytes | None = field(default=None, repr=False)

    @property
    def body(self) -> str:
        return "\n".join([*self.lines, self.link])


def plain(text: str, limit: int = _NAME_CHARACTERS) -> str:
    """Each service has its own markup, and apps make links of bare names, so only what is safe in all is kept."""
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" or c in "-_.:,'()" else " " for c in text[:limit])
    kept = re.sub(r"\.(?=\S)", "\N{MIDDLE DOT}", kept)
    kept = re.sub(r":(?=\S)|(?<![^\W_])_|_(?![^\W_])", " ", kept)
    return " ".join(kept.split())


class Wording:
    def __init__(self, links: Links, local_time: LocalTime, now_s: float) -> None:
        self._links, self._local_time, self._now_s = links, local_time, now_s

    def event(self, notices: Sequence[Notice]) -> Message:
        """Of one camera: its state, or incidents that opened together."""
        first = notices[0]
        title = _sentence(f"{_kinds(notices)}: {_camera(first)}, {self._time(first)}")
        if not first.incident_id:
            lines = ["The camera sends pictures again." if first.kind == BACK else "The camera is not being watched."]
            lines += [_sentence(f"{detail}.")] if (detail := plain(first.detail, _DETAIL_CHARACTERS)) else []
            return Message(title, lines, self._links.camera(first.camera))
        lines = [f"Held since the last message: {each.held} more ({_kind(each)})." for each in notices if each.held]
        return Message(title, lines, self._links.incident(first.incident_id))

    def summary(self, notices: Sequence[Notice]) -> Message:
        alike: dict[tuple[str, str], list[Notice]] = {}
        for notice in reversed(notices):
            alike.setdefault((notice.camera, notice.kind), []).append(notice)
        runs = sorted(alike.values(), key=lambda run: not run[0].incident_id)  # Incidents first, then newest first.
        lines = [self._line(run) for run in runs[:_SUMMARY_LINES]]
        if left_out := sum(map(len, runs[_SUMMARY_LINES:])):
            lines.append(f"And {left_out} more.")
        title = f"{len(notices)} delayed alerts: {_kinds(run[0] for run in runs)}"
        return Message(title, lines, self._links.incidents if runs[0][0].incident_id else self._links.console)

    def _line(self, run: Sequence[Notice]) -> str:
        newest, oldest = run[0], run[-1]
        when = (
            self._time(newest) if len(run) == 1 else f"{len(run)} times, {self._time(oldest)} to {self._time(newest)}"
        )
        held = sum(notice.held for notice in run)
        return _sentence(f"{_kind(newest)}: {_camera(newest)}, {when}{f', and {held} held' if held else ''}")

    def _time(self, notice: Notice) -> str:
        local, now = (self._local_time(notice.camera, time_s) for time_s in (notice.time_s, self._now_s))
        return f"{local:%H:%M}" if local.date() == now.date() else f"{local.day} {local:%b %H:%M}"


def _camera(notice: Notice) -> str:
    return plain(notice.camera) or "a stream"


def _kind(notice: Notice) -> str:
    return _KINDS.get(notice.kind) or plain(notice.kind.replace("_", " "))


def _kinds(notices: Iterable[Notice]) -> str:
    kinds = list(dict.fromkeys(map(_kind, notices)))
    *others, last = kinds if len(kinds) <= _TITLE_KINDS + 1 else [*kinds[:_TITLE_KINDS], "more"]
    return f"{', '.join(others)} and {last}" if others else last


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
