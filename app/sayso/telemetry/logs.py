"""Logs the main events of runs, and adds a run's ids to every line logged while it is driven."""

import logging
from collections.abc import Iterable
from contextvars import ContextVar

from sayso.core import events as e
from sayso.core.state import RunState

log = logging.getLogger("sayso.runs")

_IDS: ContextVar[dict[str, str] | None] = ContextVar("ids", default=None)


def bind_run(run: RunState) -> None:
    """Adds the run's ids to the log lines of this task, and of the tasks that it starts."""
    _IDS.set(_ids(run))


def fields_of(record: logging.LogRecord) -> dict[str, object]:
    return {**(_IDS.get() or {}), **getattr(record, "fields", {})}


def log_events(run: RunState, events: Iterable[e.LoggedEvent]) -> None:
    for logged in events:
        if line := _line(logged.event):
            level, what, attributes = line
            fields = _ids(run) | {"seq": logged.seq, "event": logged.event.kind} | attributes
            log.log(level, "Run %s %s.", run.id, what, extra={"fields": fields})


def _line(event: e.Event) -> tuple[int, str, dict[str, str]] | None:
    match event:
        case e.Completed(outcome=outcome):
            return logging.INFO, f"ended as {outcome}", {"outcome": outcome}
        case e.Waiting(wait="in_doubt"):
            tool = event.steps[0].tool
            return logging.WARNING, f"is in doubt about {tool}", {"wait": "in_doubt", "tool": tool}
        case e.Waiting(wait=wait):
            return logging.INFO, f"waits for {wait}", {"wait": wait}
        case e.Settled(verdict="FAIL", step=step):
            return logging.WARNING, f"found that write {step} did not take effect", {"step": step}
        case e.Resumed(interrupted=True):
            return logging.WARNING, "was taken over", {}
    return None


def _ids(run: RunState) -> dict[str, str]:
    return {"run_id": run.id, "trace_id": run.start.trace_id}
