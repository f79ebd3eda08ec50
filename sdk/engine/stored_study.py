"""One study's place in a database, and the transactions in which an engine reads and writes it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from os import PathLike
from typing import Any, Literal, Self

from sqlalchemy import select

from .. import contracts, schemas  # noqa: F401  (their kinds must be known before a definition is read)
from ..core.bulk import bulk
from ..core.codec import from_json, to_json
from ..core.definition import Definition
from ..core.errors import NotFoundError
from ..core.records import Todo, UnusedLabels
from . import tables
from .database import Database
from .define import create_study, seeded, store_definition
from .ledger import Ledger, load_study

UNNAMED = "default"


class _UndoError(Exception):
    pass


class StoredStudy:
    """What `LocalEngine` needs beside the calls of the protocol: a `Ledger` for each, and what outlives it."""

    def __init__(self, database: Database | str | PathLike[str], name: str | None = None) -> None:
        self.database = database if isinstance(database, Database) else Database(database)
        self._owns_database, self._key = self.database is not database, name or UNNAMED
        self.name = name or (self.database.path.stem if self.database.path else "study")
        self._cache: dict[Any, Any] = {}
        self._joined: Ledger | None = None
        self._unmarked_reads: list[int] | None = None

    def close(self) -> None:
        if self._owns_database:
            self.database.close()

    @contextmanager
    def joined(self, keep: bool = True) -> Iterator[tuple[Self, Ledger]]:
        """An engine whose calls, but for `define`, share one transaction, which is undone unless told to `keep`."""
        with suppress(_UndoError), self._ledger(write=True) as ledger:
            engine = copy(self)
            engine._joined = ledger
            yield engine, ledger
            if not keep:
                raise _UndoError

    @contextmanager
    def revealing_on_success(self) -> Iterator[Self]:
        """An engine whose reads count as revealing the test sample only if the block ends without an error.

        Nothing that was read may reach a person before then.
        """
        engine = copy(self)
        ticks: list[int] = []
        engine._unmarked_reads = ticks
        yield engine
        with self._ledger(write=True) as ledger:
            ledger.head.revealed = max([ledger.head.revealed, *ticks])

    @contextmanager
    def _ledger(self, write: bool = False) -> Iterator[Ledger]:
        if self._joined:
            yield self._joined
            return
        with self.database.transaction(write) as connection:
            row = load_study(connection, self._key, lock=write)
            if row is None:
                others = ", ".join(connection.scalars(select(tables.studies.c.name).limit(20)))
                hint = f"; name one of: {others}" if others and self._owns_database else ""
                raise NotFoundError(f"there is no study {self._key!r} in {self.database.label}{hint}")
            ledger = Ledger(connection, row, self._parse(row.definition), self._cache)
            yield ledger
            if write:
                ledger.save()
        self._cache.update(ledger.remembered)

    @contextmanager
    def _current(self, reveal: bool) -> Iterator[Ledger]:
        """A ledger whose results take in every fact. Only a read that delivers labels may spend a look for that."""
        with self._ledger() as ledger:
            head = ledger.head
            if head.is_refreshed and not (reveal and (head.due or head.revealed < head.tick)):
                yield ledger
                return
        with self._ledger(write=True) as ledger:
            head = ledger.head
            if reveal and head.due:
                replan(ledger, "auto", head.pilot)
            elif not head.is_refreshed:
                replan(ledger, "hold")
            if reveal and self._unmarked_reads is not None:
                self._unmarked_reads.append(head.tick)
            elif reveal:
                head.revealed = head.tick
            yield ledger

    def _parse(self, text: str) -> Definition:
        cached = self._cache.get("definition")
        if cached is None or cached[0] != text:
            cached = self._cache["definition"] = (text, from_json(text, Definition))
        definition: Definition = cached[1]
        return definition

    def _define(self, definition: Definition, rename: dict[str, str], set_aside: bool) -> list[UnusedLabels]:
        with self.database.transaction(write=True, create=True) as connection:
            row = load_study(connection, self._key, lock=True)
            before = self._parse(row.definition) if row else None
            text = to_json(seeded(definition, before))
            row = row or create_study(connection, self._key, text)
            ledger = Ledger(connection, row, self._parse(text), self._cache)
            losses = store_definition(ledger, text, before, rename, set_aside)
            replan(ledger, "hold")
            ledger.save()
            return losses


@bulk()
def replan(ledger: Ledger, mode: Literal["hold", "auto"], pilot: int | None = None) -> Todo:
    """Run the planner. An explicit `certify` lasts until the client has done the work that its tests wait for."""
    from .planner import plan

    head, explicit = ledger.head, mode == "auto" and pilot is None
    todo = plan(ledger, (head.certifying if explicit else None) or mode, pilot if mode == "auto" else head.pilot)
    if mode == "auto" and not (explicit and (todo.work or todo.losses)):
        head.certifying = None
    if mode == "auto" and not todo.work:
        head.halt = None
    return todo
