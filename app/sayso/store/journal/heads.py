"""Where each run's chain ends. Kept elsewhere, heads show what a chain cannot: a return to an
earlier state that was once genuine, and a run that is gone without a trace."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import CompoundSelect, bindparam, exists, false, select, true, union, union_all

from sayso.store.db.database import Database
from sayso.store.db.prepared import AnyRow
from sayso.store.db.tables import EscapedText, entries, runs, tombstones
from sayso.store.journal.tombstones import Tombstone
from sayso.store.keys import cipher
from sayso.store.keys.keyring import Keyring

PAGE = 500

Fault = Literal["altered", "cut_off", "rolled_back", "deleted", "restored"]

_id = bindparam("id", type_=EscapedText())
_HEADS: CompoundSelect[str, int, bytes, bool] = union_all(
    select(runs.c.id, runs.c.last_seq, runs.c.last_link, false()).where(runs.c.id > _id),
    select(*tombstones.c["run_id", "last_seq", "last_link"], true()).where(
        tombstones.c.run_id > _id
    ),
)
_TRACES = union(
    *(
        select(column.label("id")).where(column > _id)
        for column in (runs.c.id, entries.c.run_id, tombstones.c.run_id)
    )
)
_LAST_SEQ = select(runs.c.last_seq).where(runs.c.id == _id).scalar_subquery()
_REACHES = select(exists().where(entries.c.run_id == _id, entries.c.seq >= bindparam("seq")))
_LINK = select(entries.c.link).where(entries.c.run_id == _id, entries.c.seq == bindparam("seq"))
_TOMBSTONE = select(tombstones).where(tombstones.c.run_id == _id)


@dataclass(frozen=True, slots=True)
class Head:
    run_id: str
    seq: int
    link: bytes
    removed: bool


class Heads:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring
        self.first_seal = cipher.mac(keyring.chain, "heads")

    async def all(self) -> AsyncIterator[Head]:
        """Of every run, removed ones too, by id."""
        async for run_id, seq, link, removed in self._by_id(_HEADS):
            yield Head(run_id, seq, link, bool(removed))

    async def traces(self) -> AsyncIterator[str]:
        """The id of every run of which anything is left."""
        async for (run_id,) in self._by_id(_TRACES):
            yield run_id

    async def _by_id(self, query: CompoundSelect[*tuple[Any, ...]]) -> AsyncIterator[AnyRow]:
        """A damaged id may not sort as it reads, and so lead back to an earlier page."""
        after, page, asked = "", query.order_by("id").limit(PAGE), set[str]()
        while after not in asked:
            asked.add(after)
            rows = await self._database.read(page, {"id": after})
            for row in rows:
                yield row
            if len(rows) == PAGE:
                after = rows[-1][0]

    def seal(self, so_far: bytes, head: Head) -> bytes:
        """Chains a list of heads, so that it cannot be shortened or be another database's."""
        parts = head.run_id, head.seq, head.link, head.removed
        return cipher.mac(self._keyring.chain, "heads", so_far, *parts)

    async def tombstone(self, run_id: str) -> Tombstone | None:
        """None too for one that Sayso did not write."""
        rows = await self._database.read(_TOMBSTONE, {"id": run_id})
        return Tombstone.of(self._keyring, rows[0]) if rows else None

    async def ends_before(self, run_id: str, seq: int) -> bool:
        [(reaches,)] = await self._database.read(_REACHES, {"id": run_id, "seq": seq})
        return not reaches

    async def compare(self, head: Head) -> Fault | None:
        """What has become of a run since this head was taken, if it did not just grow or go."""
        query = select(_LAST_SEQ, _LINK.scalar_subquery())
        [(last, link)] = await self._database.read(query, {"id": head.run_id, "seq": head.seq})
        if last is not None:
            return "restored" if head.removed else None if link == head.link else "rolled_back"
        if not (stone := await self.tombstone(head.run_id)):
            return "deleted"
        went_on = stone.last_seq > head.seq
        return None if went_on or stone.last_link == head.link else "rolled_back"
