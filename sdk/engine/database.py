"""A connection to SQLite or PostgreSQL: transactions, the stored format, and errors in plain words."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, StaticPool, create_engine, event, make_url, select
from sqlalchemy.exc import ArgumentError, DatabaseError, DataError, IntegrityError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from ..core.errors import InputError, NotFoundError, StoreError
from ..core.extras import require
from . import tables
from .driver import on_sqlite
from .filesystem import is_local

BUSY_SECONDS = 60.0
MIGRATIONS = Path(__file__).parent / "migrations"
_NOT_PERMITTED = ("42501", "3F000")
"""PostgreSQL's codes for a missing privilege, and for a search path with no usable schema."""
_ADVICE = {
    "is locked": "another process has held it for too long; stop that process or try again",
    "lock timeout": "another process has held the study for too long; stop that process or try again",
    "is full": "free some space and try again; all that was acknowledged is kept",
    "disk I/O error": "check the disk and its free space; all that was acknowledged is kept",
    "not a database": "it is damaged, or not a labelproof store",
    "malformed": "it is damaged; restore it from a copy",
    "permission denied": "this role needs CREATE on a schema for a store's first use or an upgrade, and then the "
    "right to read and write its tables; ask the database's owner for a GRANT",
    "no schema has been selected": "this role may create tables in no schema; ask the database's owner for a GRANT",
    "must be owner": "upgrading the store takes the role that created its tables; open it once with that role",
    "unable to open": "check that its folder exists and may be written",
}


class Database:
    """A file, `:memory:` or a postgresql:// URL. It can hold many studies, and is created with the first."""

    def __init__(self, location: str | PathLike[str]) -> None:
        location = str(location)
        self.path = None if location == ":memory:" or "://" in location else Path(location).expanduser().absolute()
        self.sqlite = "://" not in location
        self._ready, self._lock = False, threading.RLock()
        if self.sqlite:
            options: dict[str, Any] = {"max_overflow": -1} if self.path else {"poolclass": StaticPool}
            arguments = {"timeout": BUSY_SECONDS, "check_same_thread": False, "isolation_level": None}
            url = URL.create("sqlite", database=str(self.path) if self.path else None)
            self._engine, self.label = create_engine(url, connect_args=arguments, **options), location
            event.listen(self._engine, "connect", self._configure_sqlite)
        else:
            url = _postgres_url(location)
            self._engine = create_engine(url, pool_size=10, max_overflow=10, pool_pre_ping=True, client_encoding="utf8")
            event.listen(self._engine, "connect", _configure)
            self.label = url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)

    @contextmanager
    def transaction(self, write: bool = False, create: bool = False) -> Iterator[Connection]:
        """Readers see one state throughout. Raises NotFoundError if there is no store, unless it may `create` one."""
        try:
            if not self._ready:
                self._prepare(create)
            with self._begin(write) as connection:
                yield connection
        except IntegrityError:
            raise
        except (DataError, OverflowError) as error:  # a NUL character, or a number too large for its column
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise InputError(f"a value is out of the store's range: {cause}") from error
        except PoolTimeoutError as error:
            raise StoreError(f"{self.label}: every connection is busy; try again") from error
        except DatabaseError as error:
            cause, code = str(error.orig).strip().splitlines()[0], getattr(error.orig, "sqlstate", None)
            if isinstance(error, ProgrammingError) and code not in _NOT_PERMITTED:
                raise
            if code == "54000":
                raise InputError(f"an id or a name is too long for PostgreSQL: {cause}") from error
            advice = next((f": {advice}" for sign, advice in _ADVICE.items() if sign in cause), "")
            raise StoreError(f"{self.label}: {cause}{advice}") from error

    def studies(self) -> list[str]:
        try:
            with self.transaction() as connection:
                return list(connection.scalars(select(tables.studies.c.name).order_by(tables.studies.c.name)))
        except NotFoundError:
            return []

    def back_up(self, target: Path) -> None:
        """Write the whole store as it is at one moment to a new file, whoever else has it open."""
        if not self.sqlite:
            raise InputError("back up a PostgreSQL store with pg_dump")
        with self.transaction() as connection, closing(sqlite3.connect(target)) as copy:
            _stored_format(connection)  # a read fixes the moment
            source: Any = connection.connection.driver_connection
            try:
                source.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
            except sqlite3.Error as error:
                raise StoreError(f"the backup could not be written: {error}") from error

    def close(self) -> None:
        self._engine.dispose()

    def _configure_sqlite(self, connection: Any, _: object) -> None:
        """A write-ahead log lets people read while others write, but only a local disk keeps it safe."""
        connection.execute("PRAGMA synchronous = FULL")
        if self.path is None:
            return
        if not is_local(self.path.parent):
            connection.execute("PRAGMA journal_mode = DELETE")
        elif connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'labelproof_format'").fetchone():
            with suppress(sqlite3.OperationalError):  # a store that is read-only or busy works as it is
                connection.execute("PRAGMA journal_mode = WAL")
        # Each commit goes on into the file itself, so that a copy of the file alone is not out of date.
        connection.execute("PRAGMA wal_autocheckpoint = 1")

    @contextmanager
    def _begin(self, write: bool) -> Iterator[Connection]:
        # SQLite has one writer, and threads that queue here need not poll for it. `:memory:` has one connection.
        alone = self.sqlite and (write or self.path is None)
        with self._lock if alone else nullcontext(), self._engine.connect() as connection:
            if self.sqlite:
                connection.begin()
                on_sqlite(connection, "BEGIN IMMEDIATE" if write else "BEGIN", ())
            elif not write:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection
            connection.commit()

    def _prepare(self, create: bool) -> None:
        with self._lock:
            found = None if self.path and not self.path.exists() else self._format()
            if found is None and not create:
                raise NotFoundError(f"there is no study in {self.label}")
            if found != tables.FORMAT:
                self._migrate(found)
            self._ready = True

    def _format(self) -> str | None:
        with self._begin(write=False) as connection:
            return _stored_format(connection)

    def _migrate(self, found: str | None) -> None:
        if found is not None and found > tables.FORMAT:
            raise StoreError(f"{self.label} was written by a newer labelproof (format {found}); upgrade to open it")
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.path and is_local(self.path.parent):
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self._begin(write=True) as connection:
            if not self.sqlite:
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('labelproof'))")
            if _stored_format(connection) is not None:
                return upgrade(connection)
            if taken := set(connection.dialect.get_table_names(connection)) & set(tables.metadata.tables):
                raise StoreError(f"{self.label} is not a labelproof store: it has its own table {min(taken)!r}")
            # A new store needs no migration, which spares every first run the import of Alembic.
            tables.metadata.create_all(connection, checkfirst=False)
            for name, table in tables.metadata.tables.items():
                if not self.sqlite and "study" in table.c:
                    # Statistics would call a study that is newer than they are empty, and then any index seems to do.
                    connection.exec_driver_sql(f'ALTER TABLE "{name}" ALTER study SET STATISTICS 0')
            for statement in tables.PARTIAL_INDEXES:
                connection.exec_driver_sql(statement)
            connection.exec_driver_sql("CREATE TABLE labelproof_format (version_num VARCHAR(32) PRIMARY KEY)")
            connection.exec_driver_sql(f"INSERT INTO labelproof_format VALUES ('{tables.FORMAT}')")


def upgrade(connection: Connection) -> None:
    """Apply the migrations that a store lacks."""
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    upgrade(config, "head")


def _configure(connection: Any, _: object) -> None:
    connection.execute(f"SET lock_timeout = {1000 * BUSY_SECONDS:.0f}")
    connection.execute("SET plan_cache_mode = force_custom_plan")  # a plan made for empty tables must not be kept
    connection.execute("SET jit = off")
    connection.commit()


def _stored_format(connection: Connection) -> str | None:
    if not connection.dialect.has_table(connection, "labelproof_format"):
        return None
    return str(connection.exec_driver_sql("SELECT version_num FROM labelproof_format").scalar())


def _postgres_url(location: str) -> URL:
    scheme = location.split("://")[0]
    if scheme not in ("postgresql", "postgres", "postgresql+psycopg"):
        raise InputError(f"a store is a file, :memory: or a postgresql:// URL, not {scheme}://")
    require("psycopg", "postgres")
    try:
        return make_url(location).set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        raise InputError("the database URL is malformed; write postgresql://user:password@host:port/name") from None
