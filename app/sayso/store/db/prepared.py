"""Statements that every run makes, compiled once and then handed straight to the driver.

For a query on one index, SQLAlchemy's work on each execution costs ten times SQLite's.
"""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from operator import attrgetter
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import ClauseElement, Connection, Dialect, Executable, exc
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.sql.compiler import SQLCompiler

T = TypeVar("T")
AnyRow: TypeAlias = Any
"""A tuple whose columns are attributes too."""
Parameters = Mapping[str, Any]
_Convert = Callable[[Any], Any]

_CHANGED: Callable[[DBAPICursor], int] = attrgetter("rowcount")
_MOST_FORMS = 300
"""`IN` is compiled anew for each length of its list."""


class Prepared:
    """Give it the values for an `IN` as a list, and those for an array as a tuple."""

    def __init__(self, statement: ClauseElement, **by_dialect: ClauseElement) -> None:
        self._statement, self._by_dialect = statement, by_dialect
        self._forms: dict[tuple[object, ...], _Form] = {}

    def rows(self, connection: Connection, parameters: Parameters) -> list[AnyRow]:
        form = self._form(connection.dialect, parameters)
        return _execute(connection, form.sql, [form.arguments(parameters)], form.rows)

    def apply(self, connection: Connection, *rows: Parameters) -> int:
        """Once for each row. Given just one, it says how many it changed."""
        if not rows:
            return 0
        form = self._form(connection.dialect, rows[0])
        return _execute(connection, form.sql, [*map(form.arguments, rows)], _CHANGED)

    def _form(self, dialect: Dialect, given: Parameters) -> "_Form":
        key = dialect.name, *given, *[len(each) for each in given.values() if type(each) is list]
        if (form := self._forms.get(key)) is None:
            if len(self._forms) >= _MOST_FORMS:
                self._forms.clear()
            statement = self._by_dialect.get(dialect.name, self._statement)
            form = self._forms[key] = _Form(statement, dialect, given)
        return form


def rows_of(
    connection: Connection, statement: Executable | Prepared, parameters: Parameters | None
) -> Sequence[AnyRow]:
    if isinstance(statement, Prepared):
        return statement.rows(connection, parameters or {})
    result = connection.execute(statement, parameters)
    return result.all() if result.returns_rows else []


class _Form:
    """The SQL for one dialect, and how values cross in each direction. It keeps none of `given`."""

    def __init__(self, statement: ClauseElement, dialect: Dialect, given: Parameters) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(given))
        assert isinstance(compiled, SQLCompiler)
        expanded = compiled.construct_expanded_state(dict(given))
        listed = {
            place: (name, index)
            for name, places in expanded.parameter_expansion.items()
            for index, place in enumerate(places)
        }
        self.sql = expanded.statement
        self._constants: dict[str, Any] = {}
        self._places: list[tuple[str, int | None, _Convert | None]] = []
        for place in expanded.positiontup or ():
            name, index = listed.get(place, (place, None))
            bind = compiled.binds[name]
            if name not in given:
                self._constants[name] = bind.effective_value
            convert = bind.type.dialect_impl(dialect).bind_processor(dialect)
            self._places.append((name, index, convert))
        self._dialect, self._columns = dialect, getattr(statement, "selected_columns", ())
        self._read: Callable[[Sequence[Any]], AnyRow] | None = None

    def arguments(self, parameters: Parameters) -> list[Any]:
        values, arguments = {**self._constants, **parameters}, []
        for name, index, convert in self._places:
            value = values[name] if index is None else values[name][index]
            arguments.append(convert(value) if convert else value)
        return arguments

    def rows(self, cursor: DBAPICursor) -> list[AnyRow]:
        if not cursor.description:
            return []
        self._read = self._read or self._reader(cursor.description)
        return [*map(self._read, cursor.fetchall())]

    def _reader(self, description: Sequence[Sequence[Any]]) -> Callable[[Sequence[Any]], AnyRow]:
        dialect, names = self._dialect, [column[0] for column in description]
        row_type: Any = namedtuple("Row", names, rename=True)  # type: ignore[misc]
        converts = [
            column.type.dialect_impl(dialect).result_processor(dialect, described[1])
            for column, described in zip(self._columns, description, strict=False)
        ]
        return lambda row: row_type._make(
            [convert(value) if convert else value for value, convert in zip_longest(row, converts)]
        )


def _execute(
    connection: Connection,
    sql: str,
    arguments: Sequence[list[Any]],
    take: Callable[[DBAPICursor], T],
) -> T:
    """Raises what SQLAlchemy would. SQLite works as it fetches, so `take` can fail too."""
    dialect, driver = connection.dialect, connection.connection
    try:
        cursor = driver.cursor()
        if len(arguments) == 1:
            cursor.execute(sql, arguments[0])
        else:
            cursor.executemany(sql, arguments)
        return take(cursor)
    except dialect.loaded_dbapi.Error as error:
        if dialect.is_disconnect(error, driver, None):
            with suppress(exc.DBAPIError):
                connection.exec_driver_sql("SELECT 1")  # It fails too, and the pool starts afresh.
        raise exc.DBAPIError.instance(
            sql,
            None,
            error,
            dialect.loaded_dbapi.Error,
            connection_invalidated=connection.invalidated,
        ) from error
