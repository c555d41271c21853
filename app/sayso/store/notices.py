"""The notices that are still to be delivered. Each is committed with the entry that causes it.

A row holds no text: the notice is built from the journal when it is sent. These are not jobs of
the queue of runs, which exists only on PostgreSQL and has no order or limit for each receiver.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, exists, func, select, tuple_

from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared
from sayso.store.db.tables import notices
from sayso.store.keys.keyring import Keyring
from sayso.store.records import NewChange

_notice, _earlier, _candidate = notices.c, notices.alias().c, notices.alias()
_KEY = "run_id", "receiver", "seq", "event"
_FIELDS = (*_KEY, "failures")

INSERT_NOTICE = Prepared(notices.insert())
# A run's notices are first tried in order. One that has failed holds back no other.
_DUE = (
    select(*_candidate.c[_FIELDS])
    .where(_candidate.c.receiver == bindparam("of"), _candidate.c.due_at <= bindparam("now"))
    .where(
        ~exists().where(
            _earlier.run_id == _candidate.c.run_id,
            _earlier.receiver == _candidate.c.receiver,
            _earlier.seq < _candidate.c.seq,
            _earlier.failures == 0,
        )
    )
    .order_by(_candidate.c.due_at, _candidate.c.at)
    .limit(bindparam("most"))
)
_locked = _DUE.with_for_update(of=_candidate, skip_locked=True).cte().prefix_with("MATERIALIZED")
_CLAIM = (
    notices.update()
    .where(tuple_(*notices.c[_KEY]) == tuple_(*_locked.c[_KEY]))
    .values(due_at=bindparam("until"))
    .returning(*notices.c[_FIELDS])
)
_THIS = [notices.c[name] == bindparam(f"its_{name}") for name in _KEY]
_DELETE = Prepared(notices.delete().where(*_THIS))
_POSTPONE = Prepared(notices.update().where(*_THIS))
_OLDEST = select(_notice.receiver, func.min(_notice.at)).group_by(_notice.receiver)


class NoticeRow(NamedTuple):
    run_id: str
    receiver: bytes
    seq: int
    event: str
    failures: int

    @property
    def key(self) -> dict[str, Any]:
        return {f"its_{name}": getattr(self, name) for name in _KEY}


class Notices:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    def receiver_key(self, identity: str) -> bytes:
        return _receiver_key(self._keyring, identity)

    def id_of(self, notice: NoticeRow) -> str:
        """The same for every attempt, in every process."""
        parts = notice.run_id, notice.receiver.hex(), str(notice.seq), notice.event
        return f"msg_{self._keyring.blind('notice', *parts)[:16].hex()}"

    async def take(self, receiver: bytes, most: int, now: float, until: float) -> list[NoticeRow]:
        """Returns notices that are due, new ones first. Other processes skip them `until` then."""
        wanted = {"of": receiver, "now": now, "most": most}
        if self._database.shared:
            rows = await self._database.execute(_CLAIM, wanted | {"until": until})
        else:
            rows = await self._database.execute(_DUE, wanted)
        return [NoticeRow(*row) for row in rows]

    async def record(self, next_attempts: Mapping[NoticeRow, float | None]) -> None:
        """Deletes the notices whose time is None, and counts a failure for each of the others."""

        def write(connection: Connection) -> None:
            for notice, due_at in sorted(next_attempts.items()):
                if due_at is None:
                    _DELETE.apply(connection, notice.key)
                else:
                    later = {"failures": notice.failures + 1, "due_at": due_at}
                    _POSTPONE.apply(connection, notice.key | later)

        await self._database.write(write, brief=True)

    async def oldest(self) -> dict[bytes, float]:
        """Returns, for each receiver that has notices pending, the time of the oldest."""
        return dict(await self._database.execute(_OLDEST))

    async def drop(self, before: float) -> Counter[bytes]:
        """Deletes older notices, and counts them by receiver."""
        delete = notices.delete().where(_notice.at < before).returning(_notice.receiver)
        return await self._database.write(lambda connection: Counter(connection.scalars(delete)))


def notice_rows(keyring: Keyring, run_id: str, change: NewChange) -> Iterator[dict[str, Any]]:
    for identity, event in change.notices:
        key = {"run_id": run_id, "receiver": _receiver_key(keyring, identity), "seq": change.seq}
        yield key | {"event": event, "at": change.at, "failures": 0, "due_at": 0.0}


def _receiver_key(keyring: Keyring, identity: str) -> bytes:
    return keyring.blind("receiver", identity)
