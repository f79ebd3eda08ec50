"""One transaction on one study."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar

import orjson
from attrs import asdict, define, field
from sqlalchemy import ColumnElement, Connection, CursorResult, Executable, Table, and_, bindparam, select, update

from .. import __version__
from ..core.definition import Definition
from ..core.evidence import Exclusion, excluded_by
from ..core.pieces import pieces
from . import tables
from .driver import execute_plainly, insert_many

T = TypeVar("T")

PROMPT_ITEMS = 20_000
"""A larger study is not planned again for answers that are unlikely to change the plan, such as part of a batch."""

_SAVE = update(tables.studies).where(tables.studies.c.id == bindparam("in_study"))
_LOAD = select(tables.studies).where(tables.studies.c.name == bindparam("name"))
_LOCK = _LOAD.with_for_update()


@define
class Head:
    """A study's counters and marks.

    `planned`, `refreshed`, `quiet` and `due` say how fresh the plan is. Only the methods here set them.
    """

    tick: int = 0
    items: int = 0
    positions: int = 0
    row_updates: int = 0
    compared: int = 0
    """The positions before this one have been searched for twins."""
    copies: int = 0
    """How many of those repeat an earlier item's fields."""
    twins_since: int = 0
    """The tick at which that search last started over."""
    requests: int = 0
    calls: int = 0
    usd: float = 0.0
    revealed: int = 0
    """The tick at which labels were last read item by item."""
    planned: int = 0
    """The tick of the last pass of the planner that could decide."""
    refreshed: int = 0
    """The tick of its last pass of any kind."""
    quiet: int = 0
    """The tick up to which nothing but answers has come since that pass which could decide."""
    due: bool = False
    """Answers have arrived that are likely to change the plan."""
    release: str = ""
    """The release whose planner worded the stored results. Another release words them anew before it shows them."""
    planned_positions: int = 0
    """How many positions there were at the last pass that could decide."""
    pilot: int | None = None
    certifying: Literal["certify", "retest"] | None = None
    """An explicit `certify` or `retest` that waits for the client's work."""
    todo: dict[str, Any] = field(factory=dict)
    halt: dict[str, str] | None = None
    """The `Halt` of the last run, while the work that it left is still wanted."""
    imports: dict[str, str] = field(factory=dict)
    renames: dict[str, dict[str, str]] = field(factory=dict)
    """For each schema, the present name of each label that was renamed."""
    batch_jobs: dict[str, dict[str, Any]] = field(factory=dict)
    """By file id."""
    learner_ticks: dict[str, int] = field(factory=dict)
    """By a learner's version: the tick before which its answers are out of date."""
    exclusions: list[tuple[str, bool, int]] = field(factory=list)
    """Each time that a person was excluded or brought back, as the fields of an `Exclusion`."""
    has_gold: bool = False
    plan_at: float | None = None
    """The time from which a run plans again although no fact is new."""
    worker: str = ""
    worker_until: float = 0.0

    @property
    def exclusion_facts(self) -> list[Exclusion]:
        return [Exclusion(*each) for each in self.exclusions]

    @property
    def excluded(self) -> frozenset[str]:
        return excluded_by(self.exclusion_facts)

    @property
    def is_planned(self) -> bool:
        """Whether the planner has decided on every fact."""
        return self.planned == self.tick

    @property
    def is_refreshed(self) -> bool:
        """Whether the stored results take in every fact, in this release's words."""
        return self.refreshed == self.tick and self.is_of_this_release

    @property
    def is_of_this_release(self) -> bool:
        return self.release == __version__

    @property
    def is_quiet(self) -> bool:
        """Whether all that came since the planner last decided is answers that are unlikely to change the plan."""
        return self.quiet == self.tick and not self.due

    @property
    def is_pass_cheap(self) -> bool:
        """Whether the study is small, or a pass's cost is spread over enough items that have arrived since the last."""
        return self.items <= PROMPT_ITEMS or 1000 * (self.positions - self.planned_positions) >= self.positions

    @property
    def wants_pass(self) -> bool:
        """For calls that must stay quick: whether answers are likely to change the plan, and may do so now."""
        return self.due and self.is_pass_cheap

    def mark_due(self, due: bool = True) -> None:
        """Note a fact that is likely to change the plan. Only a pass of the planner clears the mark."""
        self.due |= due

    def mark_answers(self) -> None:
        """Note that this tick's facts are answers alone."""
        if self.tick - 1 in (self.planned, self.quiet):
            self.quiet = self.tick

    def mark_plan_kept(self) -> None:
        """Let the last plan stand for the present facts, without a pass."""
        self.planned = self.tick

    def mark_pass(self, *, decided: bool, was_planned: bool) -> None:
        """Note a pass of the planner. One that could not decide leaves the plan as fresh as it was before."""
        self.refreshed, self.release = self.tick, __version__
        if decided or was_planned:
            self.planned = self.tick
        if decided:
            self.due, self.planned_positions = False, self.positions


def mine(table: Table | Any, schema: bool = False) -> ColumnElement[bool]:
    """The condition that selects the ledger's study and, if asked, the schema that is passed as `in_schema`."""
    condition = table.c.study == bindparam("in_study")
    return and_(condition, table.c.schema == bindparam("in_schema")) if schema else and_(condition)


OF_SOURCE = and_(
    mine(tables.predictions, schema=True),
    tables.predictions.c.source == bindparam("source"),
    tables.predictions.c.version == bindparam("version"),
)
"""Selects the predictions of one version of a source."""


def chunks(values: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Pieces small enough for one IN list."""
    return pieces(values, size)


def dumps(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def load_study(connection: Connection, name: str, lock: bool) -> Any:
    """The study's row. Every writer locks it first, so a study's writes happen one after another."""
    return next(iter(execute_plainly(connection, _LOCK if lock else _LOAD, {"name": name}).fetchall()), None)


class Ledger:
    def __init__(self, connection: Connection, row: Any, definition: Definition, cache: dict[Any, Any]) -> None:
        self.connection = connection
        self.study = int(row.id)
        self.definition = definition
        self.cache = cache
        """Outlives the transaction. Whoever keeps something here checks that it is still current."""
        self.remembered: dict[Any, Any] = {}
        """What enters the cache once the transaction has committed, since it may rest on its writes."""
        self.head = Head(**orjson.loads(row.head))
        self._stored = str(row.head)
        self._ticked = False
        self._sorts = connection.dialect.name == "postgresql"

    @property
    def seed(self) -> int:
        assert self.definition.seed is not None
        return self.definition.seed

    def tick(self) -> int:
        """The tick of this transaction's facts."""
        if not self._ticked:
            self.head.tick, self._ticked = self.head.tick + 1, True
        return self.head.tick

    def remember(self, key: object, value: object) -> None:
        self.remembered[key] = value

    def recall(self, key: object) -> Any:
        """What was last remembered, or None. It may be newer than what this transaction sees."""
        return self.remembered.get(key) or self.cache.get(key)

    def run(self, statement: Executable, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, {"in_study": self.study, **parameters})

    def run_plainly(self, statement: Executable, **parameters: Any) -> Any:
        """As `run`, at a fraction of its cost, for a module's constant statement with plain values."""
        return execute_plainly(self.connection, statement, {"in_study": self.study, **parameters})

    def insert(self, table: Table, names: str, rows: Sequence[tuple[Any, ...]]) -> None:
        """Insert rows of the named columns, after the study's own."""
        insert_many(self.connection, table, ["study", *names.split()], [(self.study, *row) for row in rows])

    def avoid_sorting(self) -> None:
        """Until its statistics catch up with a new draw, PostgreSQL would sort every open request to find the first."""
        if self._sorts:
            self.connection.exec_driver_sql("SET LOCAL enable_sort = off")
            self._sorts = False

    def save(self) -> None:
        if (head := dumps(asdict(self.head, recurse=False))) != self._stored:
            self.run_plainly(_SAVE, head=head, due=self.head.due)
