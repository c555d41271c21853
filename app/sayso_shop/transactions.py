"""Transactions on the shop's database, whose connections otherwise commit each statement."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    """Take the write lock first, so that what the block reads stays true until it commits."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def reading(db: sqlite3.Connection) -> Iterator[None]:
    """Give the block a consistent snapshot, even while the catalogue is being replaced."""
    with db:
        db.execute("BEGIN")
        yield
