"""What a run takes from the earlier runs of its conversation."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from sayso.core import events as e
from sayso.core.fold import fold
from sayso.core.outcomes import SUCCESSES
from sayso.core.request import REMEMBERED_RUNS, ConversationContext, EarlierRun
from sayso.core.state import RunState
from sayso.core.writes.repeats import past_write
from sayso.core.writes.undo import standing_writes
from sayso.language.syntax import tree
from sayso.language.syntax.parser import Invalid
from sayso.privacy.vault import PLACEHOLDER
from sayso.runtime.history.contexts import UNREADABLE, combined, left_by, with_context
from sayso.runtime.history.known_values import KnownValues
from sayso.runtime.journals import Journals
from sayso.runtime.rulebook_cache import RulebookCache
from sayso.store.errors import Tampered
from sayso.store.records import RunRow
from sayso.store.store import Store


class Conversations:
    def __init__(self, store: Store, journals: Journals, rulebook_cache: RulebookCache) -> None:
        self._store, self._journals, self._shelf = store, journals, rulebook_cache
        self.known = KnownValues(store, journals)

    async def recall(
        self, user_id: str, conversation_id: str
    ) -> tuple[ConversationContext, list[str]]:
        """The context for a new run, and the runs whose question to the requester it overrides."""
        rows, _ = await self._store.runs.page(
            user_id=user_id, conversation_id=conversation_id, limit=REMEMBERED_RUNS
        )
        contexts, sources, overridden = [], [], []
        for row in rows:
            with suppress(*UNREADABLE):  # The conversation goes on without that run.
                finished = row.status == "finished"
                journal = await self._journals.read(row.id, row.last_seq - 1 if finished else 0)
                if not journal:
                    continue  # It has just expired.
                last, left = journal[-1], left_by(journal)
                finished = isinstance(last.event, e.Completed)
                contexts.append(left)
                sources.append(
                    EarlierRun(
                        run_id=row.id,
                        seq=last.seq,
                        finished=finished,
                        has_secrets=bool(left.secrets),
                    )
                )
                waiting = None if finished else fold(journal).waiting
                if waiting and waiting.by is None and waiting.wait != "in_doubt":
                    overridden.append(row.id)
            await asyncio.sleep(0)
        return await combined(contexts, sources), overridden

    async def resumed(self, journal: Sequence[e.LoggedEvent]) -> tuple[RunState, bool]:
        """The run with its context, and whether its plan still means what it did.

        Retention keeps the conversation of an unfinished run, but an earlier run can be damaged.
        """
        whole, missing = await with_context(self._journals, journal)
        run = fold(whole)
        if not missing:
            return run, True
        replies = (each.reply.text for each in run.model_calls_by_id.values() if each.reply)
        renumbered = any(each.has_secrets for each in missing)
        if renumbered and any(map(PLACEHOLDER.search, (*run.plans_seen, *replies))):
            return run, False
        with suppress(Invalid):
            rulebook = await self._shelf.get(run.rulebook)
            body = rulebook.plan(run.plan.planned.text).body if run.plan else ()
            nodes = (node for statement in body for node in statement.walk())
            names = {node.name for node in nodes if isinstance(node, tree.Name)}
            return run, names.isdisjoint({"shown", "it", "latest"})
        return run, True

    async def of_failed_runs(self, run: RunState, fingerprint: str) -> tuple[e.PastWrite, ...]:
        """The writes of the conversation's runs that made this one too, and have not succeeded.

        All of their writes come along, so that one approval can cover a repeated loop.
        """
        known, found = run.of_failed_runs.get(fingerprint, {}), list[e.PastWrite]()
        equal = await self._store.writes.standing_in(
            run.start.conversation_id, fingerprint, besides=run.id, not_ended_as=SUCCESSES
        )
        for run_id in dict.fromkeys(run_id for key, run_id in equal if key not in known):
            with suppress(Tampered):  # As in `recall`.
                if not (journal := await self._journals.read(run_id)):
                    continue
                other = fold(journal)
                tools = (await self._shelf.get(other.rulebook)).tools
                writes = {write.intent.key: write for write in other.writes.values()}
                states = await self._store.writes.states(writes)
                standing = (writes[key] for key in writes if states.get(key) == "stands")
                found += (past_write(other, write, tools) for write in standing)
        return tuple(found)

    async def still_standing(self, run: RunState) -> list[e.StandingWrite]:
        """A run's writes that have not been undone. None, once all that can be undone has been."""
        writes = standing_writes(run, await self._shelf.get(run.rulebook))
        states = await self._store.writes.states([each.write.key for each in writes])
        left = [each for each in writes if states.get(each.write.key) != "undone"]
        return left if len(left) == len(writes) or any(each.undo for each in left) else []

    async def find_undo(self, run: RunState) -> e.UndoFound:
        """It never reaches past the newest run whose writes stand, or may."""
        async for row in self._candidates(run):
            try:
                journal = await self._journals.read(row.id)
            except Tampered:
                return e.UndoFound(of=row.id, writes=())
            if journal and (writes := await self.still_standing(other := fold(journal))):
                return e.UndoFound(of=row.id, writes=tuple(writes) if other.end else ())
        return e.UndoFound(of=None, writes=())

    async def _candidates(self, run: RunState) -> AsyncIterator[RunRow]:
        start, cursor = run.start, None
        if start.undo_of:
            if row := await self._store.runs.get(start.undo_of):
                yield row
            return
        while True:
            rows, cursor = await self._store.runs.page(
                user_id=start.user.id, conversation_id=start.conversation_id, cursor=cursor
            )
            for row in rows:
                if row.id != run.id:
                    yield row
            if cursor is None:
                return
