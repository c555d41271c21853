"""A `command` agent's standard error, which can quote arguments and credentials, for the log."""

import logging
from collections.abc import Callable
from functools import cache

from sayso.agents.redaction import redact
from sayso.contracts.configuration import Agent
from sayso.privacy.detection.detector import Detector

log = logging.getLogger(__name__)

MAX_LINE = 2000
_detector: Callable[[], Detector] = cache(Detector)


def log_line(agent: Agent, line: bytearray) -> None:
    """A long line is cut after it is masked, so that the cut cannot hide a value from the masks."""
    text = redact(line[: 16 * MAX_LINE].decode(errors="replace").rstrip(), agent)
    for span in reversed(_detector().detect(text)):
        text = f"{text[: span.start]}<{span.type}>{text[span.end :]}"
    if text:
        log.warning("An agent wrote: %s", text[:MAX_LINE])
