"""What has been spent against budgets. Its rows hold keyed hashes, times and amounts.

No row belongs to a user or a run, so neither erasure nor retention resets a budget. An account
keeps the total of its spends after a time, `since`. Moving that time reads only the spends that it
passes, so a check costs the same however many are in the window.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from sqlalchemy import (
    Connection,
    Integer,
    bindparam,
    func,
    literal_column,
    select,
    tuple_,
    union_all,
)

from sayso.contracts.budget import Balance, Charge, Spend
from sayso.contracts.duration import MAX_DAYS
from sayso.store.db.database import Database
from sayso.store.db.prepared import Prepared, upsert
from sayso.store.db.tables import budget_accounts as accounts
from sayso.store.db.tables import budget_spends as spends
from sayso.store.errors import OverBudget
from sayso.store.keys.keyring import Keyring

_NEVER = 1e300  # The `since` of an account that has counted nothing.
_PAGE_ROWS = 200
_KEPT_SECONDS = (MAX_DAYS + 1) * 86_400  # A reload may lengthen a window to the longest.

_account = bindparam("account", type_=spends.c.account.type)
_start = bindparam("start", type_=spends.c.at.type)
_mine = spends.c.account == _account
_since = select(accounts.c.since).where(accounts.c.account == _account).scalar_subquery()
_PLUS, _MINUS = literal_column("1", Integer).label("sign"), literal_column("-1", Integer)
# One statement, so that the total and the spends come from the same snapshot.
_TERMS = Prepared(
    union_all(
        select(_PLUS, accounts.c.total).where(accounts.c.account == _account),
        select(_MINUS, spends.c.amount).where(_mine, spends.c.at > _since, spends.c.at <= _start),
        select(_PLUS, spends.c.amount).where(
            _mine, spends.c.at > _start, spends.c.at <= func.coalesce(_since, _NEVER)
        ),
    )
)
_LOCK = upsert(accounts, "account")  # The update changes nothing, but locks a row that exists.
_SAVE = upsert(accounts, "since", "total")
_GET = Prepared(select(accounts.c.since, accounts.c.total).where(accounts.c.account == _account))
_INSERT = Prepared(spends.insert())
_of_key = spends.c.key == bindparam("key")
_OF_KEY = Prepared(select(spends.c.account, spends.c.at, spends.c.amount).where(_of_key))
_DELETE = Prepared(spends.delete().where(_of_key))


@dataclass(frozen=True)
class Ledger:
    """Changes spends inside a transaction."""

    connection: Connection
    keyring: Keyring

    def lock(self, changes: Iterable[Spend]) -> None:
        """Locks every account first, and in order, so that two workers cannot deadlock."""
        found: set[bytes] = set()
        for change in changes:
            found.update(self.keyring.blind("budget", each.account) for each in change.charges)
            found.update(row.account for row in _OF_KEY.rows(self.connection, self._key(change)))
        self._lock(found)

    def apply(self, changes: Sequence[Spend]) -> None:
        """Makes all the changes, or none and raises `OverBudget`. Call `lock` first."""
        for change in changes:
            for charge in change.charges:
                if charge.max is None or not charge.amount:
                    continue
                if self.used(charge, change.at) + charge.amount > charge.max:
                    raise OverBudget(f"Another run has taken what was left of {charge.budget}.")
        for change in changes:
            self._release(change)
            for charge in change.charges:
                self._add(change, charge)

    def used(self, charge: Charge, now: float) -> Decimal:
        """Also moves the account's `since` to the start of this window."""
        account = self.keyring.blind("budget", charge.account)
        start = now - charge.seconds
        total = _total(_TERMS.rows(self.connection, {"account": account, "start": start}))
        _SAVE.apply(self.connection, {"account": account, "since": start, "total": str(total)})
        return total

    def _lock(self, found: Iterable[bytes]) -> None:
        rows = ({"account": each, "since": _NEVER, "total": "0"} for each in sorted(found))
        _LOCK.apply(self.connection, *rows)

    def _add(self, change: Spend, charge: Charge) -> None:
        account = self.keyring.blind("budget", charge.account)
        if charge.max is None:
            self.used(charge, change.at)
        row = {"account": account, "at": change.at, "amount": str(charge.amount)}
        _INSERT.apply(self.connection, self._key(change) | row)
        self._count(account, change.at, charge.amount)

    def _release(self, change: Spend) -> None:
        for row in _OF_KEY.rows(self.connection, self._key(change)):
            self._count(row.account, row.at, -Decimal(row.amount))
        _DELETE.apply(self.connection, self._key(change))

    def _count(self, account: bytes, at: float, amount: Decimal) -> None:
        for since, total in _GET.rows(self.connection, {"account": account}):
            if at > since:
                row = {"account": account, "since": since, "total": str(Decimal(total) + amount)}
                _SAVE.apply(self.connection, row)

    def _key(self, change: Spend) -> dict[str, bytes]:
        return {"key": self.keyring.blind("spend", change.key)}


class Spending:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database, self._keyring = database, keyring

    async def balance(self, wanted: Charge, now: float) -> Balance:
        """If the charge has a `max` that it does not fit, this also finds when it will."""
        account, start = self._keyring.blind("budget", wanted.account), now - wanted.seconds
        terms = await self._database.execute(_TERMS, {"account": account, "start": start})
        if len(terms) > _PAGE_ROWS:  # Otherwise a run of refusals would read them all each time.
            await self._database.write(partial(self._catch_up, wanted, now))
        used, frees_at = _total(terms), None
        if wanted.max is not None and wanted.amount <= wanted.max < used + wanted.amount:
            spent_at = await self._reaches(account, start, used + wanted.amount - wanted.max)
            frees_at = now if spent_at is None else spent_at + wanted.seconds
        return Balance(account=wanted.account, used=used, frees_at=frees_at, wanted=wanted.amount)

    async def put(self, spend: Spend, unless_used: Sequence[Charge] = ()) -> Charge | None:
        """Replaces what is counted under a key, outside any journal's commit.

        If an account of `unless_used` has reached its `max`, returns that and changes nothing.
        """

        def work(connection: Connection) -> Charge | None:
            ledger = Ledger(connection, self._keyring)
            ledger.lock([spend])
            for each in unless_used:
                if each.max is not None and ledger.used(each, spend.at) >= each.max:
                    return each
            ledger.apply([spend])
            return None

        return await self._database.write(work, brief=True)

    async def forget_old(self, now: float) -> None:
        """Deletes what no window can reach. A missing account is added up again when it is used."""
        oldest = now - _KEPT_SECONDS

        def work(connection: Connection) -> None:
            connection.execute(accounts.delete().where(accounts.c.since < oldest))
            connection.execute(spends.delete().where(spends.c.at < oldest))

        await self._database.write(work)

    def _catch_up(self, charge: Charge, now: float, connection: Connection) -> None:
        ledger = Ledger(connection, self._keyring)
        ledger.lock([Spend("", now, (charge,))])
        ledger.used(charge, now)

    async def _reaches(self, account: bytes, start: float, amount: Decimal) -> float | None:
        """Finds the time by which the oldest spends in the window add up to this amount."""
        order, last = (spends.c.at, spends.c.key), (math.nextafter(start, math.inf), b"")
        query = select(*order, spends.c.amount).filter_by(account=account).order_by(*order)
        while rows := await self._database.execute(
            query.where(tuple_(*order) > last).limit(_PAGE_ROWS)
        ):
            for at, key, spent in rows:
                amount, last = amount - Decimal(spent), (at, key)
                if amount <= 0:
                    return float(at)
        return None


def _total(terms: Iterable[Sequence[int | str]]) -> Decimal:
    return sum((int(sign) * Decimal(amount) for sign, amount in terms), Decimal(0))
