"""Apprise says what happened only in its log, whose lines hold addresses. They are read here, and go nowhere else."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_HTTP_ANSWER = re.compile(r"(?:: (?P<words>.*?)(?:, )?)?error=(?P<status>\d{3})", re.DOTALL)
_SMTP_ANSWER = re.compile(r"(?:Socket Exception: .*?\(|was refused: )(?P<status>[45]\d\d),? b['\"]")
_TRANSPORT_LOGGERS = ("urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager", "urllib3.util.retry")


@dataclass
class Outcome:
    any_sent: bool = False
    """An address may name several recipients, and some services take the text and the picture apart."""
    is_unreachable: bool = False
    http_status: int | None = None
    smtp_status: int | None = None
    words: str = ""
    """The service's own, which may repeat the address."""

    def read(self, level: int, line: str) -> None:
        if level == logging.INFO and line.startswith("Sent "):
            self.any_sent = True
        elif level >= logging.WARNING and (answer := _HTTP_ANSWER.search(line)):
            self.http_status, self.words = int(answer["status"]), answer["words"] or ""
        elif level >= logging.WARNING and "connection error" in line.lower():
            self.is_unreachable = True
        elif answer := _SMTP_ANSWER.search(line):
            self.smtp_status = int(answer["status"])


_outcome: ContextVar[Outcome | None] = ContextVar("outcome", default=None)


def _read_and_drop(record: logging.LogRecord) -> bool:
    if outcome := _outcome.get():
        outcome.read(record.levelno, record.getMessage())
    return False


def _is_not_ours(_: logging.LogRecord) -> bool:
    return _outcome.get() is None


@contextmanager
def captured() -> Iterator[Outcome]:
    """Around every call to Apprise, in the thread that makes it."""
    logger = logging.getLogger("apprise")
    logger.propagate = False  # For the loggers under it, whose lines pass no filter of ours.
    logger.setLevel(logging.DEBUG)
    logger.addFilter(_read_and_drop)
    for name in _TRANSPORT_LOGGERS:
        logging.getLogger(name).addFilter(_is_not_ours)
    token = _outcome.set(outcome := Outcome())
    try:
        yield outcome
    finally:
        _outcome.reset(token)
