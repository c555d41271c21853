"""The part of the store that only PostgreSQL has: what its processes share beside the journal."""

from sayso.store.cluster.counters import Tallies
from sayso.store.cluster.jobs import Jobs, Workers
from sayso.store.cluster.write_locks import Turns
from sayso.store.db.database import Database
from sayso.store.keys.keyring import Keyring


class Fleet:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self.jobs, self.workers = Jobs(database), Workers(database)
        self.turns, self.tallies = Turns(database, keyring), Tallies(database, keyring)
