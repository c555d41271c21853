"""Spares tests the set-up work that is the same every time and that they do not test."""

import os
import sqlite3
from contextlib import closing
from functools import cache

import httpcore2
from sqlalchemy import create_engine

from sayso.planning.playbooks.automaton import Automaton
from sayso.store.db.migrate import migrate


def skip_migrations(monkeypatch):
    """A new SQLite database gets its schema from a dump. tests/store runs the real migrations."""

    def restore_or_migrate(connection):
        is_sqlite = connection.dialect.name == "sqlite"
        if is_sqlite and not connection.exec_driver_sql("SELECT 1 FROM sqlite_master").first():
            for statement in _migrated_dump():
                connection.exec_driver_sql(statement)
        else:
            migrate(connection)

    monkeypatch.setattr("sayso.store.store.migrate", restore_or_migrate)


@cache
def _migrated_dump():
    with closing(sqlite3.connect(":memory:")) as db:
        with create_engine("sqlite://", creator=lambda: db).begin() as connection:
            migrate(connection)
        _begin, *statements, _commit = db.iterdump()
        return statements


def share_tls_contexts(monkeypatch):
    """Each HTTP client would otherwise parse all of the system's certificates again."""

    def shared(**options):
        return _tls_context(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR"), **options)

    monkeypatch.setattr(httpcore2, "default_ssl_context", shared)


@cache
def _tls_context(*_environment, build=httpcore2.default_ssl_context, **options):
    return build(**options)


def share_automata(monkeypatch):
    """Services with the same playbooks share one automaton. The shop's takes a second to build."""
    automata = {}

    def shared(playbooks):
        if (key := repr(playbooks)) not in automata:
            automata[key] = Automaton(playbooks)
        return automata[key]

    monkeypatch.setattr("sayso.planning.playbooks.matching.Automaton", shared)
