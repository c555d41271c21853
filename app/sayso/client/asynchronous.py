"""The routes, as methods."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self, TypedDict, Unpack
from urllib.parse import quote

from sayso.client.errors import Problem
from sayso.client.models import Caller, Conversation, Event, Item, Message, Page, Run, Verification
from sayso.client.transport import Token, Transport

Action = Literal["approve", "reject", "edit", "revise", "recheck", "happened", "did_not_happen"]

PATIENCE = 60
"""Seconds of trying again: long enough for a server to restart."""
LONG_POLL = 25


class Options(TypedDict, total=False):
    conversation_id: str | None
    mode: Literal["auto", "review", "dry_run"]
    strictness: Literal["balanced", "strict"]
    on_failure: Literal["keep", "undo"]
    goal: Mapping[str, Any]


class AsyncClient:
    """`token` may be a function, which is asked before each request. `http` goes to httpx2."""

    def __init__(self, url: str, token: Token, *, patience: float = PATIENCE, **http: Any) -> None:
        self._line = Transport(url, token, patience, http)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._line.close()

    async def run(
        self,
        intent: str,
        plan: str | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> Run:
        """Starts a run, and returns it once it has finished or waits for a person."""
        run = await self.start(intent, plan, idempotency_key=idempotency_key, **options)
        return await self.wait(run)

    async def start(
        self,
        intent: str,
        plan: str | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> Run:
        """Starts a run, and returns at once."""
        request = {"intent": intent, "plan": plan, **options}
        return await self._line.post(Run, "/v1/runs", request, idempotency_key)

    async def get(self, run: Run | str, *, at: int | None = None) -> Run:
        """The run as it is, or as it was at that event."""
        return await self._line.get(Run, _path(run), at=at)

    async def wait(
        self, run: Run | str, *, finished: bool = False, timeout: float | None = None
    ) -> Run:
        """The run once it is not running; with `finished`, once people have decided too."""
        async with asyncio.timeout(timeout):
            while True:
                run = await self._line.get(Run, _path(run), wait=LONG_POLL)
                if run.status == "finished" or (run.status != "running" and not finished):
                    return run
                if finished:
                    async for _ in self.events(run, after=run.seq):
                        pass

    def events(self, run: Run | str, *, after: int = 0) -> AsyncGenerator[Event]:
        """Each later event once, up to `complete`, however often the stream drops."""
        return self._line.stream(f"{_path(run)}/events", after)

    async def decide(
        self,
        run: Run | str,
        action: Action,
        *,
        digest: str | None = None,
        plan: str | None = None,
        note: str | None = None,
    ) -> Run:
        """Answers the wait that `run` shows, or that of `digest`, and never a later one."""
        if digest is None:
            if isinstance(run, str) or not run.waiting:
                raise ValueError("Give a run that waits, or the digest of its wait.")
            digest = run.waiting.digest
        decision = {"digest": digest, "action": action, "plan": plan, "note": note}
        retries = self._line.retries()
        try:
            return await self._line.post(Run, f"{_path(run)}/decision", decision, retries=retries)
        except Problem as problem:
            # The digest may have been used by an attempt of our own, whose answer was lost.
            if problem.status == 409 and retries.made and await self._took(run, digest, action):
                return await self.get(run)
            raise

    async def cancel(self, run: Run | str) -> Run:
        """Nothing more is sent. A write in flight settles first, so it may still be running."""
        return await self._line.post(Run, f"{_path(run)}/cancel", {})

    async def undo(self, run: Run | str, *, idempotency_key: str | None = None) -> Run:
        """Starts a new run that undoes this one's writes."""
        return await self._line.post(Run, f"{_path(run)}/undo", {}, idempotency_key)

    async def verify(self, plan: str, intent: str = "", **options: Unpack[Options]) -> Verification:
        """What the gates say of a plan. No tool is called."""
        request = {"intent": intent, "plan": plan, **options}
        return await self._line.post(Verification, "/v1/plans/verify", request)

    async def prompt(self, intent: str, **options: Unpack[Options]) -> Sequence[Message]:
        """What the planner would be shown. No model is called."""
        request = {"intent": intent, **options}
        return (await self._line.post(Page[Message], "/v1/plans/prompt", request)).items

    async def me(self) -> Caller:
        return await self._line.get(Caller, "/v1/me")

    def runs(
        self,
        *,
        status: str | None = None,
        outcome: str | None = None,
        failure_class: str | None = None,
        tool: str | None = None,
        conversation_id: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> AsyncGenerator[Run]:
        """The caller's runs, newest first."""
        return self._each(
            Page[Run],
            "/v1/runs",
            status=status,
            outcome=outcome,
            failure_class=failure_class,
            tool=tool,
            conversation_id=conversation_id,
            since=since and since.astimezone().isoformat(),
            until=until and until.astimezone().isoformat(),
        )

    def approvals(self) -> AsyncGenerator[Run]:
        """The runs that wait for a decision that the caller may make."""
        return self._each(Page[Run], "/v1/approvals")

    def conversations(self) -> AsyncGenerator[Conversation]:
        return self._each(Page[Conversation], "/v1/conversations")

    async def _each(self, shape: type[Page[Item]], path: str, **query: Any) -> AsyncGenerator[Item]:
        while True:
            page = await self._line.get(shape, path, **query)
            for item in page.items:
                yield item
            if page.next is None:
                return
            query["cursor"] = page.next

    async def _took(self, run: Run | str, digest: str, action: Action) -> bool:
        ours = {"digest": digest, "action": action, "by": (await self.me()).id}
        events = (await self._line.get(Page[Event], f"{_path(run)}/events")).items
        return any(e.event == "decision" and ours.items() <= e.data.items() for e in events)


def _path(run: Run | str) -> str:
    name = quote(run if isinstance(run, str) else run.id, safe="", errors="replace")
    return f"/v1/runs/{name.replace('.', '%2E')}"
