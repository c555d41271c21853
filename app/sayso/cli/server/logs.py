"""Sets up logging as text or JSON, without the messages that could quote personal data."""

import asyncio
import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sayso.cli.ui.text import printable
from sayso.telemetry.logs import fields_of

if TYPE_CHECKING:
    from sayso.config.settings import Settings

QUOTING_LOGGERS = ("mcp", "httpx2", "httpcore2", "sse_starlette")
"""These loggers are silenced, because their messages can quote arguments, results and URLs."""


def set_up_logging(level: int = logging.INFO, *, as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    text_format = "%(asctime)s %(levelname)s %(message)s"
    handler.setFormatter(_JsonFormatter() if as_json else _SafeFormatter(text_format))
    handler.addFilter(_is_not_cancellation)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("sayso").setLevel(level)
    logging.getLogger("opentelemetry.exporter").setLevel(logging.ERROR)  # Not each retry.
    logging.captureWarnings(as_json)
    for logger in map(logging.getLogger, QUOTING_LOGGERS):
        logger.handlers, logger.propagate = [logging.NullHandler()], False


def set_up_server_logging(settings: "Settings") -> None:
    """Unless a format is set, logs text to a terminal and JSON to anything else."""
    as_json = settings.log_format == "json" if settings.log_format else not sys.stderr.isatty()
    set_up_logging(logging.getLevelNamesMapping()[settings.log_level.upper()], as_json=as_json)


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    """A request that a shutdown cancelled is not an error."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


class _SafeFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def formatException(self, ei: Any) -> str:
        """The traceback and the type, without the message, which can quote personal data."""
        kind, _, frames = ei
        return "".join(traceback.format_tb(frames)) + getattr(kind, "__name__", "")


class _JsonFormatter(_SafeFormatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **fields_of(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)
