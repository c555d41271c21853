"""`sql` makes a literal that real databases read as the value that it was given."""

import sqlite3
from contextlib import closing

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.plans import value_of

PIECES = ["'", "''", "\\", "\\'", '"', "--", "/*", "*/", ";", "$$", "\n", "\r", "%s", "?", "\x1a"]
ANY_TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=4)
TEXTS = st.lists(st.sampled_from(PIECES) | ANY_TEXT, max_size=8).map("".join)
WHOLE = st.integers(-(2**30), 2**30)
VALUES = TEXTS | WHOLE | st.none() | st.booleans() | WHOLE.map(lambda n: n / 8)


def sql(value, dialect):
    return value_of("sql(x, dialect)", x=value, dialect=dialect).data


def check_literals(select, dialect, examples):
    @settings(max_examples=examples)
    @given(VALUES, WHOLE, st.lists(TEXTS, min_size=1, max_size=3))
    def check(value, number, texts):
        first, second, third = (sql(each, dialect) for each in (value, number, texts))
        row = select(f"SELECT {first}, 1-{second}, {sql(texts[-1], dialect)} IN {third}, 'end'")
        assert row == (value, 1 - number, True, "end")

    check()


def test_in_sqlite():
    with closing(sqlite3.connect(":memory:")) as database:
        check_literals(lambda query: database.execute(query).fetchone(), "sqlite", 100)
        assert database.execute(f"SELECT 1 NOT IN {sql([], 'sqlite')}").fetchone() == (1,)


@pytest.mark.postgresql
@pytest.mark.parametrize("standard", ["on", "off"])
def test_in_postgresql_whether_or_not_a_backslash_escapes(postgresql, standard):
    with psycopg.connect(postgresql.url("migrated"), client_encoding="utf8") as database:
        database.execute(f"SET standard_conforming_strings = {standard}")
        check_literals(lambda query: database.execute(query).fetchone(), "postgresql", 400)


def test_mysql_never_gets_a_backslash():
    assert sql(["é\\'", "it's", True], "mysql") == "((_utf8mb4 X'c3a95c27'), 'it''s', TRUE)"
    time = value_of("sql(instant('2030-01-31T09:00+02:00'), 'mysql')")
    assert time.data == "'2030-01-31 07:00:00.000000'"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("sql('a\\0', 'sqlite')", "NUL"),
        ("sql([], 'postgresql')", "empty list"),
        ("sql({'a': 1}, 'mysql')", "does not work on dict"),
        ("sql(1, 'oracle')", "dialect"),
        ("sql(1)", "does not take these arguments"),
    ],
)
def test_what_has_no_literal_is_an_error(source, cause):
    assert cause in value_of(source).message
