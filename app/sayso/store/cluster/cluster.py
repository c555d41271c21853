"""The part of the store that exists only on PostgreSQL."""

from sayso.store.cluster.counters import Counters
from sayso.store.cluster.jobs import Jobs
from sayso.store.cluster.workers import Workers
from sayso.store.cluster.write_locks import WriteLocks
from sayso.store.db.database import Database
from sayso.store.keys.keyring import Keyring


class ClusterStore:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self.jobs, self.workers = Jobs(database), Workers(database)
        self.turns, self.counters = WriteLocks(database, keyring), Counters(database, keyring)
