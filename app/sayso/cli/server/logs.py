"""The process's log: text or JSON, and never what a library quotes."""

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
"""Their messages can quote arguments, results and URLs."""


def set_up_logging(level: int = logging.INFO, *, as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else _Discreet("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(_is_news)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("sayso").setLevel(level)
    logging.getLogger("opentelemetry.exporter").setLevel(logging.ERROR)  # Not each retry.
    logging.captureWarnings(as_json)
    for name in QUOTING_LOGGERS:
        logging.getLogger(name).handlers = [logging.NullHandler()]
        logging.getLogger(name).propagate = False


def set_up_server_logging(settings: "Settings") -> None:
    """Text for a person at a terminal, and JSON for whatever else reads it."""
    as_json = settings.log_format == "json" if settings.log_format else not sys.stderr.isatty()
    set_up_logging(logging.getLevelNamesMapping()[settings.log_level.upper()], as_json=as_json)


def _is_news(record: logging.LogRecord) -> bool:
    """A request that a shutdown cut off is no fault."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


class _Discreet(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def formatException(self, ei: Any) -> str:
        """Where and what kind, without its text, which can quote what was being handled."""
        kind, _, frames = ei
        return "".join(traceback.format_tb(frames)) + getattr(kind, "__name__", "")


class _Json(_Discreet):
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
