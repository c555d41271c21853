"""Recognises a write that an agent has asked for before, and says what the new call should do."""

import re
import time
from dataclasses import dataclass

from sayso.contracts.tool import ID_FIELD, Tool
from sayso.core import events as e
from sayso.core.fold import fold
from sayso.core.outcomes import Outcome
from sayso.core.state import RunState, WriteState
from sayso.core.writes.duplicates import past_write, reverses
from sayso.policy.past_calls import scalars
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.new_runs import agent_tag

_NAMES_A_THING = re.compile(r"(?i)(path|file|name|key|ur[il]|source|destination|number)s?$")
"""For a tool whose contract grounds nothing, such arguments count as its ids."""


@dataclass(frozen=True)
class Retry:
    """What is known of the equal writes before a call."""

    previous_id: str = ""
    """The newest run for this write. Calls that start after the same run become one run."""
    answered_by: str | None = None
    """The run that answers this call too, so that no new run starts."""
    last_sent_by: str | None = None
    in_doubt: bool = False
    repeats: e.EarlierWrite | None = None


async def find_retry(
    deps: Dependencies, agent: e.AgentCaller, fingerprint: str, repeat_of: str | None
) -> Retry:
    rows, _ = await deps.store.runs.page(tool=agent_tag(agent, fingerprint), limit=1)
    newest = await _load(deps, rows[0].id) if rows else None
    if newest is None:
        return Retry()
    window_start = time.time() - deps.configuration.gateway.repeat_seconds
    was_rejected = newest.end and newest.end.outcome is Outcome.REJECTED
    if not newest.end or (was_rejected and newest.at > window_start):
        return Retry(newest.id, answered_by=newest.id)
    assert newest.start.call
    sender = newest if _write_of(newest) else await _load(deps, newest.start.call.last_sent_by)
    write = sender and _write_of(sender)
    if not (sender and write):
        return Retry(newest.id)
    if not is_known_to_be_done(sender, write):
        return Retry(newest.id, last_sent_by=sender.id, in_doubt=True)
    row, key = await deps.store.runs.get(sender.id), write.intent.key
    is_old = row is None or (row.handed_over_at or window_start) < window_start
    if is_old or (await deps.store.writes.states([key])).get(key) == "undone":
        return Retry(newest.id)
    later = await _later_writes(deps, sender, write)
    if repeat_of == sender.id or any(reverses(each, write) for each in later):
        return Retry(newest.id, last_sent_by=sender.id)
    tools = (await deps.rulebook_cache.get(write.rulebook)).tools
    touched = any(_touches(tools, each.intent, write.intent) for each in later)
    earlier = e.EarlierWrite(
        run_id=sender.id,
        write=past_write(sender, write, tools),
        touched=touched,
        evidence=sender.start.context.facts,
    )
    return Retry(newest.id, last_sent_by=sender.id, repeats=earlier)


def is_known_to_be_done(run: RunState, write: WriteState) -> bool:
    """Whether the write was verified, or was acknowledged and has no read-back."""
    unverifiable = write.read_back is not None and write.read_back.finding == "no_ensure"
    acknowledged = write.settled is not None and run.tool_calls[write.intent.id].ok
    return write.verdict == "PASS" or (acknowledged and unverifiable)


def _write_of(run: RunState) -> WriteState | None:
    """The run's write, unless it was never sent or is proved to have failed."""
    return next((write for write in run.writes.values() if write.verdict != "FAIL"), None)


async def _load(deps: Dependencies, run_id: str | None) -> RunState | None:
    journal = await deps.journals.read(run_id) if run_id else None
    return fold(journal) if journal else None


async def _later_writes(deps: Dependencies, run: RunState, write: WriteState) -> list[WriteState]:
    """The later writes of this user, and of anyone under the same lock."""
    sent_at, found = run.tool_calls[write.intent.id].at, list[WriteState]()
    for run_id in await deps.store.writes.later_runs(run.id, run.start.user.id, write.intent.lock):
        if other := await _load(deps, run_id):
            applied = (each for each in other.writes.values() if each.applied)
            found += (w for w in applied if other.tool_calls[w.intent.id].at > sent_at)
    return found


def _touches(tools: dict[str, Tool], later: e.Intended, write: e.Intended) -> bool:
    if write.lock and later.lock == write.lock:
        return True
    same_agent = later.tool.partition(".")[0] == write.tool.partition(".")[0]
    return same_agent and not _ids(tools, later).isdisjoint(_ids(tools, write))


def _ids(tools: dict[str, Tool], write: e.Intended) -> set[object]:
    names = list(tools[write.tool].grounded) if write.tool in tools else []
    names = names or [n for n in write.args if ID_FIELD.search(n) or _NAMES_A_THING.search(n)]
    return set(scalars([write.args.get(name) for name in names]))
