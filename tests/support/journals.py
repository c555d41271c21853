"""Small runs for tests of the store."""

import re
import sqlite3
from contextlib import closing

from sayso.store.keys.master_key import MasterKey
from sayso.store.records import Entry, RunIndexFields

MASTER = MasterKey(bytes(range(32)))
RUNNING = RunIndexFields("running")


def entries(*seqs, at=1.0):
    return [Entry(seq, at, "noted", {"n": seq}) for seq in seqs]


async def start(store, run_id, standing=RUNNING, *, user="ann", talk="c", at=1.0, key=None):
    await store.journal.start(run_id, user, talk, entries(1, at=at), standing, key)


def sql(where, statement):
    """Runs SQL directly on a database, given its path or its URL, without the store."""
    if str(where).startswith("postgresql:"):
        from tests.support.postgresql import query

        return query(where, re.sub(r"\bx'(\w*)'", r"'\\x\1'::bytea", statement))
    path = re.sub("^sqlite.*?:///", "", str(where))
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def files(folder):
    """Every byte that a database has on disk, its log included."""
    return b"".join(file.read_bytes() for file in folder.glob("sayso.db*"))
