"""The planner's decisions for one schema, in order. They are appended and never changed, so nothing plans twice."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, ClassVar, Literal, TypeVar

from attrs import evolve, frozen

from ..core.codec import from_data, kinds, to_data
from ..core.definition import Contract
from ..core.evidence import JournalFact


@frozen(kw_only=True)
class Entry:
    """Subclasses are frozen records with a unique `kind`. Items are named by position."""

    kind: ClassVar[str]
    precedes_labels: ClassVar[bool] = False
    """Whether it is written when `tested_items` are drawn, rather than when their labels are read."""

    @property
    def tested_items(self) -> tuple[int, ...]:
        """The items whose labels it tested, which may then train no model."""
        return ()

    @classmethod
    def anonymous(cls, body: dict[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
        """A stored entry of this kind with each person's name replaced, for an export."""
        return body


@frozen(kw_only=True)
class Round(Entry):
    """Testing starts over. No result of an earlier round stands, though its looks still count."""

    kind: ClassVar[str] = "round"

    key: str
    """A digest of the cascade, the schema and the acceptance contracts."""
    cause: Literal["start", "change", "violation", "declared", "kept", "retry", "people"]
    """`kept` is a change after which nothing is tested again, since every item keeps its label."""
    epoch: int
    """Selects the random stream that the test sample is drawn from. A new epoch lists dev and the set-aside anew."""
    declared: tuple[int, ...] = ()
    """Items that the user declared a random sample of the first `population` positions. They are drawn first."""
    population: int = 0
    removed: int = 0
    """How many of those positions had been removed, and so could not be drawn."""
    draw: str = ""
    """From this round on, it sets the epoch's test sample apart from other schemas' samples that have been read."""


@frozen(kw_only=True)
class DevDrawn(Entry):
    kind: ClassVar[str] = "dev"

    positions: tuple[int, ...]
    probabilities: tuple[float, ...]
    cause: Literal["procedure", "pilot", "reuse", "learning"]


@frozen(kw_only=True)
class SetAside(Entry):
    """Items that no acceptance test covers: they were removed, or labelled in a way that cannot certify."""

    kind: ClassVar[str] = "aside"

    positions: tuple[int, ...]


E = TypeVar("E", bound=Entry)
T = TypeVar("T")


class Journal(list[Entry]):
    """It only grows. A pass asks it the same questions many times, so it keeps the answers until it does."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        super().__init__(entries)
        self._answers: dict[object, Any] = {}
        self._length = len(self)

    def all(self, kind: type[E]) -> list[E]:
        return list(self._of(kind))

    def last(self, kind: type[E]) -> E | None:
        return found[-1] if (found := self._of(kind)) else None

    def since(self, start: Entry | None) -> "Journal":
        """The entries after this one; all of them for None."""
        return Journal(self[self.kept(("index", id(start)), lambda: self._index(start)) + 1 :])

    @property
    def round(self) -> "Journal":
        """The entries of the current round. Never append to it."""
        return self.kept("round", lambda: self.since(self.last(Round)))

    @property
    def epoch(self) -> "Journal":
        """The entries from the first round of the current epoch on. Never append to it."""
        rounds = self._of(Round)
        first = next((entry for entry in rounds if entry.epoch == rounds[-1].epoch), None)
        return self.kept("epoch", lambda: Journal([first, *self.since(first)])) if first else self

    def kept(self, question: object, answer: Callable[[], T]) -> T:
        """An answer that depends on the entries alone, worked out once for as long as none is added."""
        if self._length != len(self):
            self._answers, self._length = {}, len(self)
        if question not in self._answers:
            self._answers[question] = answer()
        found: T = self._answers[question]
        return found

    def _of(self, kind: type[E]) -> list[E]:
        return self.kept(kind, lambda: [entry for entry in self if isinstance(entry, kind)])

    def _index(self, start: Entry | None) -> int:
        return -1 if start is None else next((index for index, entry in enumerate(self) if entry is start), -1)


def to_fact(entry: Entry, tick: int) -> JournalFact:
    return JournalFact(entry.kind, to_data(entry), tick)


def from_facts(facts: Iterable[JournalFact]) -> Journal:
    return Journal(from_data(fact.body, _entry_type(fact.kind)) for fact in facts)


def anonymous_fact(fact: JournalFact, aliases: Mapping[str, str]) -> JournalFact:
    return evolve(fact, body=_entry_type(fact.kind).anonymous(fact.body, aliases))


@cache
def _entry_type(tag: str) -> type[Entry]:
    for record in () if tag in kinds(Entry) else kinds(Contract).values():
        record.implementation()  # which defines the kind's own entries
    return kinds(Entry)[tag]
