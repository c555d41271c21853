"""Opening the store."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from sayso.store.cluster.cluster import ClusterStore
from sayso.store.cluster.write_locks import fenced
from sayso.store.db.database import Database
from sayso.store.db.migrate import migrate
from sayso.store.db.write_probe import WriteProbe
from sayso.store.index.open_runs import OpenRuns
from sayso.store.index.runs import RunIndex
from sayso.store.index.writes import WriteIndex
from sayso.store.journal.batch import apply_changes
from sayso.store.journal.group_commit import GroupCommit
from sayso.store.journal.heads import Heads
from sayso.store.journal.journal import Journal
from sayso.store.journal.removal import Removal
from sayso.store.keys.keyring import STORE_KEYS, Keyring
from sayso.store.keys.master_key import MasterKey
from sayso.store.memory import Memory
from sayso.store.personal_values import PersonalValues
from sayso.store.rulebooks import Rulebooks
from sayso.store.spent_tokens import SpentTokens


@dataclass(frozen=True, slots=True)
class Store:
    database: Database
    journal: Journal
    runs: RunIndex
    open_runs: OpenRuns
    writes: WriteIndex
    rulebooks: Rulebooks
    memory: Memory
    personal_values: PersonalValues
    spent: SpentTokens
    keyring: Keyring
    removal: Removal
    heads: Heads
    probe: WriteProbe
    cluster: ClusterStore | None
    """None on SQLite."""

    async def ping(self) -> None:
        """Raises Unavailable unless the database answers, and the master key still opens it."""
        self.keyring.require_master(await self.database.read(STORE_KEYS))


@asynccontextmanager
async def open_store(url: str, master: MasterKey) -> AsyncIterator[Store]:
    """The store at this URL, migrated. On leaving, what was submitted is committed first."""

    def prepare(connection: Connection) -> Keyring:
        # One transaction, so a wrong master key takes the migration back with it.
        migrate(connection)
        return Keyring(connection, master)

    async with AsyncExitStack() as stack:
        database = Database(url)
        stack.push_async_callback(database.close)
        keyring = await database.write(prepare)
        commits = GroupCommit(database, partial(fenced, partial(apply_changes, keyring)))
        stack.push_async_callback(commits.drain)
        yield Store(
            database,
            Journal(database, keyring, commits),
            RunIndex(database, keyring),
            OpenRuns(database, keyring),
            WriteIndex(database, keyring),
            Rulebooks(database, keyring),
            Memory(database, keyring),
            PersonalValues(database, keyring),
            SpentTokens(database),
            keyring,
            Removal(database, keyring),
            Heads(database, keyring),
            WriteProbe(database, commits),
            ClusterStore(database, keyring) if database.shared else None,
        )
