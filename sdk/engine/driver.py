"""Statements that skip SQLAlchemy's own work, which is most of the cost of a small one or of many rows."""

import sqlite3
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Executable, Table
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DatabaseError, DataError, DBAPIError

_MOST_PARAMETERS = 999
"""In one statement of any SQLite."""
_USUAL_CACHE_KB, _LARGE_CACHE_KB = 2_000, 32_000


def insert_many(connection: Connection, table: Table, names: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert plain tuples at the driver's own speed."""
    if not rows:
        return
    target = f"{table.name} ({', '.join(map(connection.dialect.identifier_preparer.quote, names))})"
    if connection.dialect.name == "sqlite":
        _insert_into_sqlite(connection, target, rows)
    elif len(rows) < 100:
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(names))})", list(rows))
    else:
        cursor: Any = connection.connection.cursor()
        try:
            with cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        except connection.dialect.loaded_dbapi.Error as error:
            kind = DataError if isinstance(error, connection.dialect.loaded_dbapi.DataError) else DatabaseError
            raise kind(None, None, error) from error


def _insert_into_sqlite(connection: Connection, target: str, rows: Sequence[tuple[Any, ...]]) -> None:
    """A statement of many rows costs less than a statement for each. Two sizes keep the prepared statements few."""
    marks, step = f"({', '.join('?' * len(rows[0]))})", _MOST_PARAMETERS // len(rows[0])
    whole = len(rows) - len(rows) % step
    groups = [tuple(chain.from_iterable(rows[start : start + step])) for start in range(0, whole, step)]
    for values, parameters in ((", ".join([marks] * step), groups), (marks, rows[whole:])):
        if parameters:
            # Left open, a cursor resets its cached statement when it is freed, perhaps by a profiler's thread.
            on_sqlite(connection, f"INSERT INTO {target} VALUES {values}", parameters, many=True).close()


@contextmanager
def large_cache(connection: Connection) -> Iterator[None]:
    """Ids in no order, such as UUIDs, are inserted all over their index, which soon outgrows SQLite's usual cache."""
    if connection.dialect.name != "sqlite":
        yield
        return
    on_sqlite(connection, f"PRAGMA cache_size = -{_LARGE_CACHE_KB}", ())
    try:
        yield
    finally:
        on_sqlite(connection, f"PRAGMA cache_size = -{_USUAL_CACHE_KB}", ())


def execute_plainly(connection: Connection, statement: Executable, parameters: Mapping[str, Any]) -> Any:
    """For a module's constant statements, whose values need no conversion. It gives named rows and a `rowcount`.

    On SQLite it goes straight to the driver, unless a list for IN has several values. A boolean then comes as 0 or 1.
    """
    lists = {name: value for name, value in parameters.items() if isinstance(value, list | tuple)}
    if connection.dialect.name != "sqlite" or any(len(values) != 1 for values in lists.values()):
        return connection.execute(statement, parameters)
    sql, names, make_row = _compiled(statement, tuple(parameters), tuple(lists))
    cursor = on_sqlite(connection, sql, [lists[name][0] if name in lists else parameters[name] for name in names])
    cursor.row_factory = make_row
    return cursor


@cache
def _compiled(statement: Any, given: tuple[str, ...], lists: tuple[str, ...]) -> tuple[str, Sequence[str], Any]:
    """The SQL, the names of its parameters in order, and its rows' factory."""
    compiled = statement.compile(dialect=sqlite.dialect(), column_keys=list(given))
    sql = compiled.construct_expanded_state({name: [None] if name in lists else None for name in given}).statement
    row: Any = namedtuple("row", statement.exported_columns.keys(), rename=True)  # type: ignore[misc]
    return sql, compiled.positiontup, lambda _, values: row._make(values)


def on_sqlite(connection: Connection, sql: str, parameters: Sequence[Any], many: bool = False) -> sqlite3.Cursor:
    driver: Any = connection.connection.driver_connection
    try:
        cursor: sqlite3.Cursor = (driver.executemany if many else driver.execute)(sql, parameters)
    except sqlite3.Error as error:
        raise DBAPIError.instance(sql, None, error, sqlite3.Error) from error
    return cursor
