"""/v1/runs"""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, HTTPException, Path, Query, Response
from fastapi import Request as HttpRequest
from pydantic import Field
from pydantic_core import to_json

from sayso.api.auth.permissions import Caller, Sayso
from sayso.api.routes.pagination import (
    Cursor,
    Limit,
    Page,
    as_item,
    checking_cursor,
    page_of,
    runs_page,
)
from sayso.api.streaming.responses import Streamed
from sayso.api.streaming.stream_slots import Hold, while_connected
from sayso.contracts.contract import Frozen
from sayso.core import events as e
from sayso.core.outcomes import FailureClass, Outcome
from sayso.core.request import MAX_PLAN, Request
from sayso.runtime.errors import TooMany
from sayso.views.schemas import EventView, RunView

router = APIRouter(prefix="/v1/runs", tags=["runs"])

SSE = "text/event-stream"
PING = b": ping\n\n"
MAX_SEQ = 2**31
STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {SSE: {}}}}

RunId = Annotated[str, Path(max_length=128)]
Name = Annotated[str | None, Query(max_length=256)]
Accept = Annotated[str, Header(include_in_schema=False)]
IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=256)]


class Decision(Frozen):
    digest: str = Field(max_length=128)
    action: e.Action
    plan: str | None = Field(default=None, max_length=MAX_PLAN)
    note: str | None = Field(default=None, max_length=2000)


@router.post("", status_code=202, response_model=RunView, responses=STREAM)
async def start_run(
    request: Request,
    user: Caller,
    sayso: Sayso,
    response: Response,
    hold: Hold,
    accept: Accept = "",
    idempotency_key: IdempotencyKey = None,
) -> RunView | Response:
    """Starts a run. With `Accept: text/event-stream`, streams it."""
    until = hold() if SSE in accept else None  # First, so that a refusal starts nothing.
    run = await sayso.start(user, request, idempotency_key)
    location = {"Location": f"{router.prefix}/{run.id}"}
    if until:
        return await _stream(sayso.queries.events(user, run.id, _as_sse), lambda: until, location)
    response.headers.update(location)
    return run


@router.get("", response_model=Page[RunView])
async def list_runs(
    user: Caller,
    sayso: Sayso,
    status: Literal["running", "waiting", "finished"] | None = None,
    outcome: Outcome | None = None,
    failure_class: FailureClass | None = None,
    tool: Name = None,
    conversation_id: Name = None,
    since: datetime | None = None,
    until: datetime | None = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Response:
    """The caller's runs, newest first; everyone's, masked, with `runs:audit`."""
    with checking_cursor():
        rows, following = await sayso.queries.list_runs(
            user,
            cursor,
            limit,
            conversation_id=conversation_id,
            status=status,
            outcome=outcome,
            failure_class=failure_class,
            tool=tool,
            since=_seconds(since),
            until=_seconds(until),
        )
    return await runs_page(sayso.queries, user, rows, following)


@router.get("/{run_id}")
async def get_run(
    run_id: RunId,
    user: Caller,
    sayso: Sayso,
    hold: Hold,
    connection: HttpRequest,
    wait: Annotated[float, Query(ge=0, le=3600, description="Seconds to hold on.")] = 0,
    at: Annotated[int | None, Query(ge=1, le=MAX_SEQ, description="An event's id.")] = None,
) -> RunView:
    if wait and at is None:
        seconds = min(wait, hold() - time.time())
        return await while_connected(connection, sayso.queries.wait(user, run_id, seconds))
    run = await sayso.queries.get(user, run_id, at=at)
    if at is not None and at > run.seq:
        raise HTTPException(422, f"query.at: the run has only {run.seq} events.")
    return run


@router.get("/{run_id}/events", response_model=Page[EventView], responses=STREAM | {204: {}})
async def get_events(
    run_id: RunId,
    user: Caller,
    sayso: Sayso,
    hold: Hold,
    accept: Accept = "",
    last_event_id: Annotated[int, Header(ge=0, le=MAX_SEQ)] = 0,
) -> Response:
    """A stream of the events after `Last-Event-ID`; with `Accept: application/json`, a list."""
    if "application/json" in accept and SSE not in accept:
        return await page_of(
            sayso.queries.events(user, run_id, as_item, last_event_id, follow=False)
        )
    return await _stream(sayso.queries.events(user, run_id, _as_sse, last_event_id), hold)


@router.post("/{run_id}/decision")
async def decide_run(run_id: RunId, decision: Decision, user: Caller, sayso: Sayso) -> RunView:
    return await sayso.decide(user, run_id, e.Decided(**dict(decision), by=user.id))


@router.post("/{run_id}/cancel")
async def cancel_run(run_id: RunId, user: Caller, sayso: Sayso) -> RunView:
    """Sends nothing more. A write in flight is settled first."""
    return await sayso.cancel(user, run_id)


@router.post("/{run_id}/undo", status_code=202)
async def undo_run(
    run_id: RunId, user: Caller, sayso: Sayso, idempotency_key: IdempotencyKey = None
) -> RunView:
    """Starts a new run that undoes this one's writes, newest first."""
    return await sayso.undo(user, run_id, idempotency_key)


async def _stream(
    batches: AsyncGenerator[bytes], hold: Callable[[], float], headers: dict[str, str] | None = None
) -> Response:
    async def rest(until: float) -> AsyncGenerator[bytes]:
        async with aclosing(batches):
            with suppress(StopAsyncIteration, _Expired):
                while True:
                    yield _unless_expired(await anext(batches), until) or PING

    if (first := await anext(batches, None)) is None:
        return Response(status_code=204)  # Tells a browser to stop reconnecting.
    try:
        until = hold()
    except TooMany:
        await batches.aclose()
        raise
    return Streamed(first, rest(until), SSE, {"X-Accel-Buffering": "no", **(headers or {})})


class _Expired(Exception):
    """The token has run out. Its holder comes back with a new one, and resumes."""


def _unless_expired(batch: bytes, until: float) -> bytes:
    if batch and time.time() >= until:
        raise _Expired
    return batch


def _as_sse(event: EventView) -> bytes:
    data = to_json(event.data, inf_nan_mode="null")
    return b"id: %d\nevent: %s\ndata: %s\n\n" % (event.id, event.event.encode(), data)


def _seconds(moment: datetime | None) -> float | None:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None
