"""Log lines that name the trace they were written in."""

import logging

from keenwatch.core.errors import UnavailableError
from keenwatch.core.telemetry.tracing import trace_id


class _WithTrace(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        identity = trace_id()
        return super().formatMessage(record) + (f" trace_id={identity}" if identity else "")


def log_failure(logger: logging.Logger, error: Exception, message: str) -> None:
    """An outage needs no traceback."""
    logger.error("%s: %s", message, error, exc_info=None if isinstance(error, UnavailableError) else error)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_WithTrace("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("keenwatch")
    logger.handlers, logger.propagate = [handler], False
