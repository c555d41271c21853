"""Deleting runs for good: all of a user's at their request, or some whose time is up.

A user has one key, so only losing all their runs can destroy it. A single run goes by deleting its
rows. Either way a tombstone takes its place.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection, exists, func, select

from sayso.store.db.database import Database
from sayso.store.db.prepared import AnyRow
from sayso.store.db.sqlite_scrub import scrub
from sayso.store.db.tables import (
    conversations,
    entries,
    locks,
    memories,
    personal_values,
    run_tools,
    runs,
    tombstones,
    user_keys,
    writes,
)
from sayso.store.db.upsert import upsert
from sayso.store.errors import Tampered, Unfinished
from sayso.store.journal import payloads
from sayso.store.journal.batch import HEADS
from sayso.store.journal.chain import Chain
from sayso.store.journal.tombstones import Reason, Tombstone
from sayso.store.keys.keyring import Keyring

RUNS_PER_COMMIT = 50

_LOCKED = HEADS.order_by(runs.c.id).with_for_update(of=runs)
_sibling = runs.alias()
_IN_DOUBT = exists().where(writes.c.run_id == runs.c.id, writes.c.state == "open")
# An unfinished run may yet undo an earlier run of its conversation.
_IN_USE = exists().where(
    _sibling.c.user_id == runs.c.user_id,
    _sibling.c.conversation_id == runs.c.conversation_id,
    _sibling.c.status != "finished",
)
_BURY = upsert(tombstones)


class Removal:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    async def erase(self, user_id: str) -> int:
        """Their runs, and last their memory and key. Gives how many runs. Raises `Unfinished`."""
        erased = 0
        try:
            while count := await self._database.write(partial(self._erase_some, user_id)):
                erased += count
        except Unfinished:
            if erased:  # They started a run meanwhile.
                await scrub(self._database)
            raise
        await scrub(self._database, rebuild=bool(erased))
        return erased

    async def expire(self, run_ids: Sequence[str]) -> int:
        """Those of these runs that nothing depends on. A user's last takes their key with it."""

        def remove(connection: Connection) -> int:
            free = _LOCKED.where(runs.c.id.in_(run_ids), ~_IN_USE, ~_IN_DOUBT)
            rows = connection.execute(free).all()
            self._remove(connection, rows, "expired")
            for user_id in sorted({row.user_id for row in rows}):
                _forget(connection, user_id)
            return len(rows)

        return await self._database.write(remove) if run_ids else 0

    def _erase_some(self, user_id: str, connection: Connection) -> int:
        held = _hold_key(connection, user_id)
        # Chosen before the check: a user with no key to hold may start a first run meanwhile.
        some = select(runs.c.id).where(runs.c.user_id == user_id).limit(RUNS_PER_COMMIT)
        ids = connection.scalars(some).all()
        theirs = _LOCKED.where(runs.c.user_id == user_id)
        for row in connection.execute(theirs.where(runs.c.status != "finished")).all():
            if self._may_still_act(connection, row):
                raise Unfinished(row.id)
        rows = connection.execute(theirs.where(runs.c.id.in_(ids))).all()
        if held and ids and not rows:  # Its id is damaged, and the key would silently stay.
            raise Tampered(ids[0], 1)
        self._remove(connection, rows, "erased")
        _forget(connection, user_id)
        return len(rows)

    def _remove(self, connection: Connection, rows: Sequence[AnyRow], reason: Reason) -> None:
        if not rows:
            return
        ids, now = [row.id for row in rows], time.time()
        stones = [
            Tombstone(
                row.id, row.last_seq, row.last_link, reason, now, self._is_intact(connection, row)
            ).row(self._keyring)
            for row in rows
        ]
        _BURY.apply(connection, *stones)
        # A write in doubt stays, as a keyed hash, or it could be sent again with no warning.
        settled = writes.c.run_id.in_(ids) & (writes.c.state != "open")
        connection.execute(
            locks.delete().where(
                locks.c.name.in_(select(writes.c.lock).where(settled)),
                locks.c.latest_writer.in_(select(writes.c.key).where(settled)),
            )
        )
        connection.execute(writes.delete().where(settled))
        for column in (entries.c.run_id, run_tools.c.run_id, personal_values.c.run_id, runs.c.id):
            connection.execute(column.table.delete().where(column.in_(ids)))
        for conversation in sorted({(row.user_id, row.conversation_id) for row in rows}):
            _recount(connection, *conversation)

    def _may_still_act(self, connection: Connection, run: AnyRow) -> bool:
        """By its journal, since its `status` column can be edited. A damaged run never will."""
        stored = select(entries).filter_by(run_id=run.id).order_by(entries.c.seq)
        try:
            head = Chain.at_head(self._keyring, run)
            chain, last = replace(head, seq=0, link=b""), b""
            for row in connection.execute(stored).all():
                last = chain.follow(row)
        except Tampered:
            return False
        return chain.link == head.link and payloads.decode(last)[1] != "complete"

    def _is_intact(self, connection: Connection, run: AnyRow) -> bool:
        try:
            head = Chain.at_head(self._keyring, run)
            chain = replace(head, seq=0, link=b"")
            stored = select(entries).filter_by(run_id=run.id).order_by(entries.c.seq)
            for row in connection.execute(stored).all():
                chain.check(row)
        except Tampered:
            return False
        return chain.link == head.link


def _hold_key(connection: Connection, user_id: str) -> bool:
    """If they have one. Waits for a run that is just starting under it, and holds off the next."""
    held = select(user_keys.c.id).filter_by(user_id=user_id).with_for_update()
    return connection.scalar(held) is not None


def _forget(connection: Connection, user_id: str) -> None:
    """Destroys the key and the memory of a user who has no run left."""
    held = _hold_key(connection, user_id)
    if held and not connection.scalar(select(exists().where(runs.c.user_id == user_id))):
        theirs = select(user_keys.c.id).filter_by(user_id=user_id)
        connection.execute(memories.delete().where(memories.c.key_id.in_(theirs)))
        connection.execute(user_keys.delete().filter_by(user_id=user_id))


def _recount(connection: Connection, user_id: str, conversation_id: str) -> None:
    this = (conversations.c.user_id == user_id) & (conversations.c.id == conversation_id)
    connection.execute(select(conversations.c.id).where(this).with_for_update())
    left = (runs.c.user_id == user_id) & (runs.c.conversation_id == conversation_id)
    oldest = select(runs.c.id).where(left).order_by(runs.c.created_at, runs.c.id).limit(1)
    if first := connection.scalar(oldest):
        count = select(func.count()).where(left).scalar_subquery()
        connection.execute(
            conversations.update().where(this).values(runs=count, first_run_id=first)
        )
    else:
        connection.execute(conversations.delete().where(this))
