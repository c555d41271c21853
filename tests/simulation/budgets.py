"""A budget in the simulation: the store's own SQL in memory, and the oracle's rule."""

from functools import cached_property
from types import SimpleNamespace

from sqlalchemy import create_engine

from sayso.store.db.prepared import rows_of
from sayso.store.db.tables import budget_accounts, budget_spends
from sayso.store.spending import Ledger, Spending

TOOLS, WINDOW, MAX = ("pay", "post"), 5, 4
_TABLES = budget_accounts, budget_spends
_KEYRING = SimpleNamespace(blind=lambda *parts: "/".join(parts).encode())
_ENGINE = create_engine("sqlite://")


def has_a_budget(seed):
    return seed % 10 == 5


def configuration(over):
    tools = [f"w.{tool}" for tool in TOOLS]
    budget = {"tools": tools, "sum": "args.n", "window": f"{WINDOW} seconds", "max": MAX}
    return {"spending": budget | {"over": over and {"by": over}}}


class BudgetTables:
    """Stands in for `Database`, as far as `Spending` uses it."""

    def __init__(self):
        self.spending = Spending(self, _KEYRING)

    @cached_property
    def _connection(self):
        connection = _ENGINE.connect()
        for table in _TABLES:
            table.create(connection, checkfirst=True)
            connection.execute(table.delete())
        return connection

    def close(self):
        if connection := vars(self).get("_connection"):
            connection.close()

    async def execute(self, statement, parameters=None):
        return rows_of(self._connection, statement, parameters)

    def commit(self, spends):
        if spends:
            ledger = Ledger(self._connection, _KEYRING)
            ledger.lock(spends)
            ledger.apply(spends)

    def backup(self):
        return [self._connection.execute(table.select()).mappings().all() for table in _TABLES]

    def restore(self, backup):
        for table, rows in zip(_TABLES, backup, strict=True):
            self._connection.execute(table.delete())
            for row in rows:
                self._connection.execute(table.insert(), dict(row))


def really_spent(sendings, journaled_at, now):
    """What has taken effect, or will, among the window's writes that nobody has tried to undo."""
    undone = {each.args.get("of") for each in sendings}
    amounts = {
        each.write: each.args["n"]
        for each in sendings
        if each.tool in TOOLS and each.takes_effect and not each.forgotten
        if each.write not in undone and journaled_at[each.write] > now - WINDOW
    }
    return sum(amounts.values())
