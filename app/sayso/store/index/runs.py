"""Finding runs without opening their journals."""

from collections.abc import Callable, Iterable
from dataclasses import fields

from sqlalchemy import bindparam, func, select, true, union

from sayso.store.db.database import Database
from sayso.store.db.paging import newest_first
from sayso.store.db.tables import conversations, run_tools, runs
from sayso.store.keys.keyring import Keyring
from sayso.store.records import ConversationRow, RunRow

_IDS_PER_QUERY = 1000

_RUNS = select(*(runs.c[field.name] for field in fields(RunRow)))
_CONVERSATIONS = select(*(conversations.c[field.name] for field in fields(ConversationRow)))
_BY_TIME = runs.c.created_at, runs.c.id
_WAITING = runs.c.status == "waiting"

_GET = _RUNS.where(runs.c.id == bindparam("id"))
_RUNNING = select(runs.c.id).where(runs.c.status == "running").order_by(*_BY_TIME)
_COUNT_RUNNING = select(func.count()).where(runs.c.status == "running")
_POSITIONS = select(runs.c.id, runs.c.last_seq).where(runs.c.id.in_(bindparam("ids")))
_APPROVERS = select(runs.c.approver).where(runs.c.approver.is_not(None)).distinct()
_NEXT_WAKE = select(func.min(runs.c.wake_at)).where(_WAITING, runs.c.wake_at > bindparam("after"))
_DUE = union(
    select(runs.c.id).where(_WAITING, runs.c.wake_at <= bindparam("now")),
    select(runs.c.id).where(_WAITING, runs.c.cancel_requested == true()),
)


class RunIndex:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    async def get(self, run_id: str) -> RunRow | None:
        rows = await self._database.read(_GET, {"id": run_id})
        return RunRow(*rows[0]) if rows else None

    async def page(
        self,
        *,
        user_id: str | None = None,
        conversation_id: str | None = None,
        status: str | None = None,
        outcome: str | None = None,
        failure_class: str | None = None,
        tool: str | None = None,
        since: float | None = None,
        until: float | None = None,
        cursor: str | None = None,
        limit: int = 50,
    ) -> tuple[list[RunRow], str | None]:
        """Runs that match every filter given, newest first, with since <= created_at < until."""
        wanted = {
            "user_id": user_id,
            "conversation_id": conversation_id,
            "status": status,
            "outcome": outcome,
            "failure_class": failure_class,
        }
        filters = {column: value for column, value in wanted.items() if value is not None}
        query = _RUNS.filter_by(**filters)
        time, name = _BY_TIME
        if tool is not None:
            used = run_tools.c
            query = query.join(run_tools, (used.run_id == name) & (used.created_at == time))
            query = query.where(used.tool == self._keyring.blind("tool", tool))
            if not filters:  # the same order, but read off the tool's own index
                time, name = used.created_at, used.run_id
        if since is not None:
            query = query.where(time >= since)
        if until is not None:
            query = query.where(time < until)
        rows, following = await newest_first(self._database, [query], (time, name), cursor, limit)
        return [RunRow(*row) for row in rows], following

    async def awaiting(
        self,
        user_id: str,
        may_approve: Callable[[str], bool],
        cursor: str | None = None,
        limit: int = 50,
    ) -> tuple[list[RunRow], str | None]:
        """Runs that wait for this user: as their requester, or as the second person."""
        waiting = _RUNS.where(_WAITING)
        queries = [waiting.where(runs.c.user_id == user_id, runs.c.approver.is_(None))]
        queries += [
            waiting.where(runs.c.user_id != user_id, runs.c.approver == permission)
            for (permission,) in await self._database.read(_APPROVERS)
            if may_approve(permission)
        ]
        rows, following = await newest_first(self._database, queries, _BY_TIME, cursor, limit)
        return [RunRow(*row) for row in rows], following

    async def conversations(
        self, user_id: str, cursor: str | None = None, limit: int = 50
    ) -> tuple[list[ConversationRow], str | None]:
        query = _CONVERSATIONS.where(conversations.c.user_id == user_id)
        order = conversations.c.updated_at, conversations.c.id
        rows, following = await newest_first(self._database, [query], order, cursor, limit)
        return [ConversationRow(*row) for row in rows], following

    async def running(self) -> list[str]:
        """Oldest first: the runs to resume after a restart."""
        return [run_id for (run_id,) in await self._database.read(_RUNNING)]

    async def count_running(self) -> int:
        """Those that wait for a worker are among them."""
        [(count,)] = await self._database.read(_COUNT_RUNNING)
        return int(count)

    async def positions(self, run_ids: Iterable[str]) -> list[tuple[str, int]]:
        """Where each of these journals ends."""
        wanted, found = list(run_ids), list[tuple[str, int]]()
        for start in range(0, len(wanted), _IDS_PER_QUERY):
            some = {"ids": wanted[start : start + _IDS_PER_QUERY]}
            found += [(row.id, row.last_seq) for row in await self._database.read(_POSITIONS, some)]
        return found

    async def due(self, now: float) -> list[str]:
        """Waiting runs whose time has come, or that someone wants cancelled."""
        return [run_id for (run_id,) in await self._database.read(_DUE, {"now": now})]

    async def next_wake(self, after: float) -> float | None:
        """The first time, later than `after`, at which a waiting run falls due."""
        [(time,)] = await self._database.read(_NEXT_WAKE, {"after": after})
        return None if time is None else float(time)

    async def request_cancel(self, run_id: str) -> None:
        """Raise a flag for the run's driver. An entry would take its next position and fence it."""
        flag = runs.update().where(runs.c.id == run_id).values(cancel_requested=True)
        await self._database.write(lambda connection: connection.execute(flag))
