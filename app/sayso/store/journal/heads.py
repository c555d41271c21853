"""Each run's head (the end of its chain), and the tombstones of removed runs, for audits.

Heads that were exported earlier reveal what a chain cannot: a rollback to an older, valid state,
and a run that was deleted entirely.
"""

import hmac
from collections.abc import AsyncIterator
from dataclasses import asdict, astuple, dataclass, fields
from typing import Any, Literal, Self

from sqlalchemy import CompoundSelect, bindparam, exists, false, select, true, union, union_all

from sayso.store.db.database import Database
from sayso.store.db.prepared import AnyRow
from sayso.store.db.tables import EscapedText, entries, runs, tombstones
from sayso.store.keys import cipher
from sayso.store.keys.keyring import Keyring

PAGE_ROWS = 500

Fault = Literal["altered", "cut_off", "rolled_back", "deleted", "restored"]
RemovalReason = Literal["erased", "expired"]

_id = bindparam("id", type_=EscapedText())
_HEADS: CompoundSelect[str, int, bytes, bool] = union_all(
    select(runs.c.id, runs.c.last_seq, runs.c.last_link, false()).where(runs.c.id > _id),
    select(*tombstones.c["run_id", "last_seq", "last_link"], true()).where(
        tombstones.c.run_id > _id
    ),
)
_RUN_IDS = union(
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


@dataclass(frozen=True, slots=True)
class Tombstone:
    """Proof that Sayso removed a run, which tells that apart from a deletion by anyone else."""

    run_id: str
    last_seq: int
    last_link: bytes
    reason: RemovalReason
    removed_at: float
    intact: bool
    """Whether the chain was valid at removal, so that removing a run cannot hide tampering."""

    def row(self, keyring: Keyring) -> dict[str, Any]:
        return asdict(self) | {"seal": self._seal(keyring)}

    @classmethod
    def of(cls, keyring: Keyring, row: AnyRow) -> Self | None:
        """Returns None unless Sayso wrote this row."""
        tombstone = cls(*(getattr(row, field.name) for field in fields(cls)))
        return tombstone if hmac.compare_digest(tombstone._seal(keyring), row.seal) else None

    def _seal(self, keyring: Keyring) -> bytes:
        return cipher.mac(keyring.chain, "tombstone", *astuple(self))


class Heads:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring
        self.first_seal = cipher.mac(keyring.chain, "heads")

    async def all(self) -> AsyncIterator[Head]:
        """Yields the head of every run, including removed ones, in id order."""
        async for run_id, seq, link, removed in self._by_id(_HEADS):
            yield Head(run_id, seq, link, bool(removed))

    async def run_ids(self) -> AsyncIterator[str]:
        """Yields every run id that occurs in `runs`, `entries` or `tombstones`."""
        async for (run_id,) in self._by_id(_RUN_IDS):
            yield run_id

    async def _by_id(self, query: CompoundSelect[*tuple[Any, ...]]) -> AsyncIterator[AnyRow]:
        """Stops if a page repeats, which a damaged id can cause by sorting out of place."""
        after, page, seen = "", query.order_by("id").limit(PAGE_ROWS), set[str]()
        while after not in seen:
            seen.add(after)
            rows = await self._database.execute(page, {"id": after})
            for row in rows:
                yield row
            if len(rows) == PAGE_ROWS:
                after = rows[-1][0]

    def seal(self, so_far: bytes, head: Head) -> bytes:
        """Chains an exported list of heads, so that it cannot be shortened or swapped."""
        parts = head.run_id, head.seq, head.link, head.removed
        return cipher.mac(self._keyring.chain, "heads", so_far, *parts)

    async def tombstone(self, run_id: str) -> Tombstone | None:
        """Returns None if there is no tombstone, or if it is forged."""
        rows = await self._database.execute(_TOMBSTONE, {"id": run_id})
        return Tombstone.of(self._keyring, rows[0]) if rows else None

    async def ends_before(self, run_id: str, seq: int) -> bool:
        return not await self._database.scalar(_REACHES, {"id": run_id, "seq": seq})

    async def compare(self, head: Head) -> Fault | None:
        """Compares a run with an earlier head. It is no fault if it grew or Sayso removed it."""
        query = select(_LAST_SEQ, _LINK.scalar_subquery())
        [(last, link)] = await self._database.execute(query, {"id": head.run_id, "seq": head.seq})
        if last is not None:
            return "restored" if head.removed else None if link == head.link else "rolled_back"
        if not (tombstone := await self.tombstone(head.run_id)):
            return "deleted"
        grew = tombstone.last_seq > head.seq
        return None if grew or tombstone.last_link == head.link else "rolled_back"
