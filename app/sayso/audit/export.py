"""The audit trail: who asked, who approved, what was checked and what was found. It is masked."""

import csv
import io
import json
import logging
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import asdict, astuple, dataclass, fields
from typing import Any

from sayso.audit.archive import Archive, PastRun
from sayso.core import events as e
from sayso.runtime.errors import cause_of
from sayso.store.errors import Tampered, Unavailable
from sayso.store.records import RunRow
from sayso.store.store import Store
from sayso.views.run import utc_datetime

MAX_CELL = 32_000
"""Characters. Excel spills a longer cell into the next row."""

log = logging.getLogger(__name__)

# A spreadsheet that splits at semicolons starts a cell after each, whatever the quotes say.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_TOLD: dict[type[e.Event], tuple[str | None, set[str]]] = {
    e.Planned: ("source", {"version", "text"}),
    e.Verified: (None, {"version", "diagnostics"}),
    e.Critiqued: (None, {"version", "stage", "findings"}),
    e.Waiting: ("wait", {"digest", "by"}),
    e.Decided: ("action", {"digest", "note"}),
    e.Checked: ("status", {"layer", "name"}),
    e.Called: (None, {"purpose", "attempt"}),
    e.Answered: ("reply", set()),
    e.Intended: (None, {"args", "summary"}),
    e.Refused: (None, {"args", "summary", "note"}),
    e.ReadBack: ("finding", {"note"}),
    e.Settled: ("verdict", {"note"}),
    e.Withdrawn: (None, {"note"}),
    e.Recovered: ("action", {"failure_class", "message"}),
    e.Resumed: (None, {"rulebook"}),
    e.Connected: (None, {"agent"}),
    e.CancelAsked: (None, set()),
    e.Started: (None, {"rulebook", "undo_of"}),
    e.Completed: ("outcome", set()),
}
"""The events in the trail: the field that is each one's result, and those that are its detail."""

_OURS = {"agent", "digest", "by", "rulebook", "undo_of", "version", "layer", "attempt"}
"""Details that hold nobody's words, and that a short personal value would garble."""


@dataclass(frozen=True, slots=True)
class AuditRow:
    run_id: str
    seq: int
    at: str
    requester: str | None
    event: str
    actor: str | None = None
    step: str | None = None
    tool: str | None = None
    result: str | None = None
    detail: dict[str, Any] | None = None


async def audit_rows(
    store: Store, user_id: str | None, since: float | None, until: float | None
) -> AsyncIterator[AuditRow]:
    """The newest run first, one run in memory at a time. Removed runs come last."""
    archive, cursor = Archive(store), None
    while True:
        runs, cursor = await store.runs.page(
            user_id=user_id, since=since, until=until, cursor=cursor
        )
        for run in runs:
            for row in await _rows_of(archive, store, run):
                yield row
        if cursor is None:
            break
    if user_id is None:  # A tombstone does not say whose it is.
        async for head in store.heads.all():
            stone = await store.heads.tombstone(head.run_id) if head.removed else None
            if stone and (since or 0) <= stone.removed_at < (until or float("inf")):
                yield AuditRow(
                    stone.run_id, stone.last_seq, _time(stone.removed_at), None, stone.reason
                )


async def _rows_of(archive: Archive, store: Store, run: RunRow) -> Iterable[AuditRow]:
    """A run that cannot be told is one `damaged` row, so that it neither hides nor stops others."""
    try:
        return list(_told(await archive.get(run.id, well_formed=True)))
    except Unavailable:
        raise
    except Exception as fault:
        if not isinstance(fault, Tampered) and await store.heads.tombstone(run.id):
            return []  # It was removed just now.
        log.error("Run %r cannot be exported: %s", run.id, cause_of(fault))
        seq = fault.seq if isinstance(fault, Tampered) else run.last_seq
        return [AuditRow(run.id, seq, _time(run.created_at), run.user_id, "damaged")]


def _told(past: PastRun) -> Iterator[AuditRow]:
    masked, requester = past.masking(clear=False), past.run.start.user.id
    tools: dict[str | None, str] = {}
    for logged in past.journal:
        event = logged.event
        if type(event) not in _TOLD:
            continue
        result_field, names = _TOLD[type(event)]
        said = event.model_dump(mode="json", include={"id", "step", "tool", result_field or ""})
        call, step = said.get("id"), said.get("step")
        if isinstance(event, e.Called):
            tools[call] = event.tool
        if isinstance(event, e.Intended):
            tools[step] = event.tool
        result = said.get(result_field or "")
        if isinstance(event, e.Verified):
            result = "PASS" if event.ok else "FAIL"
        detail = event.model_dump(include=names) | _more(event)
        yield AuditRow(
            run_id=past.run.id,
            seq=logged.seq,
            at=_time(logged.at),
            requester=requester,
            event=event.kind,
            actor=_actor(event, requester),
            step=step,
            tool=tools.get(call) or tools.get(step),
            result=result,
            detail={name: each if name in _OURS else masked(each) for name, each in detail.items()},
        )


def _actor(event: e.Event, requester: str) -> str:
    if isinstance(event, e.Decided):
        return event.by
    return requester if isinstance(event, e.Started | e.CancelAsked) else event.role


def _more(event: e.Event) -> dict[str, Any]:
    match event:
        case e.Started(request=request, user=user):
            return {"intent": request.intent, "mode": request.mode, "roles": list(user.roles)}
        case e.Waiting(steps=steps):
            shown = {"id", "tool", "args", "summary", "reasons"}
            return {"steps": [step.model_dump(include=shown) for step in steps]}
        case e.Completed(verdict=e.Verdict() as verdict):
            return verdict.model_dump(include={"state_id", "goal_checked", "missing_checks"})
    return {}


def _time(seconds: float) -> str:
    return utc_datetime(seconds).isoformat(timespec="milliseconds")


def json_line(row: AuditRow) -> str:
    return json.dumps(asdict(row)) + "\n"


def csv_header() -> str:
    """The byte-order mark tells Excel that this is UTF-8."""
    return "\ufeff" + _csv(field.name for field in fields(AuditRow))


def csv_line(row: AuditRow) -> str:
    return _csv(map(_cell, astuple(row)))


def _csv(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()


def _cell(value: object) -> str:
    """On one line, and never a formula."""
    if not value:
        return ""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)
    text = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    cut = "…" if len(text) > MAX_CELL else ""
    return _FORMULA.sub(r"\1'", text[:MAX_CELL])[:MAX_CELL] + cut
