"""Appends to and reads the journal: the append-only record of each run."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import bindparam, exists, func, select

from sayso.contracts.budget import Spend
from sayso.store.db import tables
from sayso.store.db.database import Database
from sayso.store.db.prepared import AnyRow, Prepared
from sayso.store.errors import Removed, StoreError, Tampered
from sayso.store.journal import payloads
from sayso.store.journal.batch import HEADS, Change, NewRun
from sayso.store.journal.chain import Chain
from sayso.store.journal.group_commit import GroupCommit
from sayso.store.keys.keyring import STORE_KEYS, Keyring
from sayso.store.records import Entry, Fence, RunIndexFields, WriteIndexRow

MAX_ID_LENGTH = 255
PAGE_BYTES = 128 * 1024
"""How much of a journal is read and decrypted at a time. A page may exceed it by one entry."""

_run, _entry, _any = tables.runs.c, tables.entries.c, tables.entries.alias().c
_run_id = bindparam("run_id", type_=tables.EscapedText())
_WANTED = (_any.run_id == _run_id) & (_any.seq >= bindparam("after"))
_SIZE = select(func.sum(func.length(_any.payload))).where(_WANTED).scalar_subquery()
_NEWEST = select(func.max(_any.seq)).where(_WANTED).scalar_subquery()
# One statement, so that the head and the entries come from the same snapshot. It returns the
# entries only if they fit in a page.
_OPEN = Prepared(
    HEADS.add_columns(_entry.seq, _entry.payload, _entry.link)
    .add_columns(_SIZE.label("size"), _NEWEST.label("newest"))
    .outerjoin(
        tables.entries,
        (_entry.run_id == _run.id) & (_entry.seq >= bindparam("after")) & (_SIZE <= PAGE_BYTES),
    )
    .where(_run.id == _run_id)
    .order_by(_entry.seq)
)
_RANGE = (_entry.run_id == _run_id) & _entry.seq.between(bindparam("first"), bindparam("last"))
_SIZES = Prepared(
    select(_entry.seq, func.length(_entry.payload).label("size")).where(_RANGE).order_by(_entry.seq)
)
_PAGE = Prepared(select(_entry.seq, _entry.payload, _entry.link).where(_RANGE).order_by(_entry.seq))
_EXISTS = select(exists().where(_run.id == _run_id))
_ORPHANED = select(exists().where(_entry.run_id == _run_id) & ~exists().where(_run.id == _run_id))


@dataclass(frozen=True, slots=True, repr=False)
class Extent:
    """The part of a journal that follows `after`, measured but not yet decrypted."""

    head: Chain
    after: int
    size: int  # In bytes.
    rows: Sequence[AnyRow] | None  # The rows from `after` on, if they fit in one page.


class Journal:
    def __init__(self, database: Database, keyring: Keyring, commits: GroupCommit) -> None:
        self._database, self._keyring, self._commits = database, keyring, commits

    async def start(
        self,
        run_id: str,
        user_id: str,
        conversation_id: str,
        entries: Sequence[Entry],
        index_fields: RunIndexFields,
        idempotency_key: str | None = None,
    ) -> None:
        """Creates a run, dated by its first entry. May raise `IdempotencyKeyUsed`."""
        for what, name in ("run", run_id), ("user", user_id), ("conversation", conversation_id):
            if not 0 < len(name) <= MAX_ID_LENGTH:
                raise StoreError(f"A {what} id must have 1 to {MAX_ID_LENGTH} characters.")
        encoded = _encode(entries)
        if entries[0].seq != 1:
            raise StoreError(f"A run starts at entry 1, not {entries[0].seq}.")
        key = None
        if idempotency_key is not None:
            key = self._keyring.blind("idempotency", user_id, idempotency_key)
        new_run = NewRun(user_id, conversation_id, entries[0].at, key)
        await self._commits.commit(Change(run_id, 1, encoded, index_fields, new_run=new_run))

    async def append(
        self,
        run_id: str,
        entries: Sequence[Entry],
        index_fields: RunIndexFields,
        writes: Iterable[WriteIndexRow] = (),
        fence: Fence | None = None,
        spends: Iterable[Spend] = (),
    ) -> list[bytes]:
        """Commits atomically and returns the encoded entries. A stale driver gets `Conflict`."""
        encoded = _encode(entries)
        change = Change(
            run_id, entries[0].seq, encoded, index_fields, tuple(writes), tuple(spends), fence=fence
        )
        await self._commits.commit(change)
        return encoded

    async def read(self, run_id: str, after: int = 0) -> list[Entry]:
        """Returns the entries that follow `after`, verified. An unknown run has none."""
        extent = await self.measure(run_id, after)
        try:
            return [entry async for page in self.pages(extent) for entry in page] if extent else []
        except Removed:
            return []

    async def measure(self, run_id: str, after: int = 0) -> Extent | None:
        """Verifies the run's head and measures its entries. Returns None for an unknown run."""
        after = min(max(after, 0), tables.MAX_SEQ)
        rows = await self._database.execute(_OPEN, {"run_id": run_id, "after": after})
        try:
            if not rows:
                if await self._database.scalar(_ORPHANED, {"run_id": run_id}):
                    raise Tampered(run_id, 1)
                return None
            head, size = Chain.at_head(self._keyring, rows[0]), rows[0].size or 0
            if size > PAGE_BYTES and rows[0].newest != head.seq:
                raise Tampered(run_id, head.seq)
        except Tampered:
            await self._require_master()
            raise
        return Extent(head, after, size, rows if size <= PAGE_BYTES else None)

    async def pages(
        self, extent: Extent, *, well_formed: bool = False
    ) -> AsyncIterator[list[Entry]]:
        """Other tasks run between pages. The chain is checked against the head after the last."""
        head, after = extent.head, extent.after
        if after > head.seq:
            return
        chain = None if after else replace(head, seq=0, link=b"")
        try:
            async for rows in self._rows(extent):
                if not rows or ((chain is None or not chain.seq) and rows[0].seq != max(after, 1)):
                    raise Tampered(head.run_id, chain.seq + 1 if chain else after)
                if chain is None:
                    chain, rows = replace(head, seq=after, link=rows[0].link), rows[1:]
                plain = map(chain.read, rows)
                texts = map(payloads.well_formed, plain) if well_formed else plain
                yield [
                    Entry(row.seq, *payloads.decode(text))
                    for row, text in zip(rows, texts, strict=True)
                ]
            if chain is None or chain.link != head.link:
                raise Tampered(head.run_id, min(chain.seq + 1 if chain else after, head.seq))
        except Tampered:
            if not await self._database.scalar(_EXISTS, {"run_id": head.run_id}):
                raise Removed(f"Run {head.run_id} has just been removed.") from None
            await self._require_master()
            raise

    async def _rows(self, extent: Extent) -> AsyncIterator[Sequence[AnyRow]]:
        if extent.rows is not None:
            yield extent.rows
            return
        whole = {"run_id": extent.head.run_id, "first": extent.after, "last": extent.head.seq}
        for first, last in _page_bounds(await self._database.execute(_SIZES, whole)):
            yield await self._database.execute(_PAGE, whole | {"first": first, "last": last})

    async def _require_master(self) -> None:
        self._keyring.require_master(await self._database.execute(STORE_KEYS))


def _page_bounds(sizes: Sequence[AnyRow]) -> Iterator[tuple[int, int]]:
    first, filled = None, 0
    for row in sizes:
        first, filled = first or row.seq, filled + (row.size or 0)
        if filled >= PAGE_BYTES or row is sizes[-1]:
            yield first, row.seq
            first, filled = None, 0


def _encode(entries: Sequence[Entry]) -> list[bytes]:
    if not entries:
        raise StoreError("There must be at least one entry to write.")
    if any(entry.seq != seq for seq, entry in enumerate(entries, entries[0].seq)):
        raise StoreError("Entries must be numbered one after another.")
    return [payloads.encode([entry.at, entry.kind, entry.data]) for entry in entries]
