"""Opens the store, and gathers its parts in one object."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from sqlalchemy import Connection

from sayso.store.agent_records import AgentRecords
from sayso.store.agent_tokens import AgentTokenRows
from sayso.store.changes import ChangeLog
from sayso.store.cluster.counters import Counters
from sayso.store.cluster.jobs import Jobs
from sayso.store.cluster.workers import Workers
from sayso.store.cluster.write_locks import WriteLocks
from sayso.store.credentials import CredentialStore
from sayso.store.db.database import Database
from sayso.store.db.migrate import migrate
from sayso.store.db.write_probe import WriteProbe
from sayso.store.index.runs import RunIndex
from sayso.store.index.writes import WriteIndex
from sayso.store.journal.group_commit import GroupCommit
from sayso.store.journal.heads import Heads
from sayso.store.journal.journal import Journal
from sayso.store.journal.removal import Removal
from sayso.store.keys.keyring import STORE_KEYS, Keyring
from sayso.store.keys.master_key import MasterKey
from sayso.store.memory import Memory
from sayso.store.notices import Notices
from sayso.store.personal_values import PersonalValues
from sayso.store.placeholders import PlaceholderRows
from sayso.store.rulebooks import Rulebooks
from sayso.store.spending import Spending
from sayso.store.spent_tokens import SpentTokens


class ClusterStore:
    """The part of the store that exists only on PostgreSQL."""

    def __init__(self, database: Database, keyring: Keyring) -> None:
        self.jobs, self.workers = Jobs(database), Workers(database)
        self.write_locks = WriteLocks(database, keyring)
        self.counters = Counters(database, keyring)


class Store:
    def __init__(self, database: Database, keyring: Keyring, commits: GroupCommit) -> None:
        self.database, self.keyring = database, keyring
        self.journal = Journal(database, keyring, commits)
        self.runs = RunIndex(database, keyring)
        self.writes = WriteIndex(database, keyring)
        self.spending = Spending(database, keyring)
        self.changes, self.notices = ChangeLog(database), Notices(database, keyring)
        self.rulebooks = Rulebooks(database, keyring)
        self.memory = Memory(database, keyring)
        self.credentials = CredentialStore(database, keyring)
        self.agent_records = AgentRecords(database, keyring)
        self.personal_values = PersonalValues(database, keyring)
        self.placeholders = PlaceholderRows(database, keyring)
        self.spent_tokens = SpentTokens(database)
        self.agent_tokens = AgentTokenRows(database)
        self.removal = Removal(database, keyring)
        self.heads = Heads(database, keyring)
        self.probe = WriteProbe(database, commits)
        self.cluster = ClusterStore(database, keyring) if database.shared else None

    async def ping(self) -> None:
        """Raises `Unavailable` unless the database answers and the master key still opens it."""
        self.keyring.require_master(await self.database.execute(STORE_KEYS))


@asynccontextmanager
async def open_store(url: str, master: MasterKey) -> AsyncIterator[Store]:
    """Opens and migrates the store. On exit, it first commits every change that is queued."""

    def prepare(connection: Connection) -> Keyring:
        # One transaction, so that a wrong master key rolls the migration back.
        migrate(connection)
        return Keyring(connection, master)

    async with AsyncExitStack() as stack:
        database = Database(url)
        stack.push_async_callback(database.close)
        keyring = await database.write(prepare)
        commits = GroupCommit(database, keyring)
        stack.push_async_callback(commits.drain)
        yield Store(database, keyring, commits)
