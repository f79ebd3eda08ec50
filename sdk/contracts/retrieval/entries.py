"""What `recall` and `precision` write in the journal, and the cohorts that follow from it."""

from collections.abc import Iterator
from typing import ClassVar

from attrs import frozen

from ...planning.journal import Entry
from ...planning.ranking import Ranking
from ...planning.standing_rule import Spans
from ...planning.state import State


@frozen(kw_only=True)
class RateDrawn(Entry):
    """A contract's one sample of a cohort: each item that could be accepted, with probability `rate`."""

    kind: ClassVar[str] = "rate_drawn"
    precedes_labels: ClassVar[bool] = True

    contract: str
    """The contract's kind. Looks count by kind and label."""
    label: str
    terms: str
    start: int
    end: int
    look: int
    level: float
    ranking: Ranking
    rate: float
    pool: int
    """How many items could be drawn."""
    left_out: Spans = ()
    """The candidates that could not. The test says nothing of them, even if they lose their labels later."""
    changed: Spans = ()
    """The cohort's items that had been removed or relabelled by then."""
    sample: tuple[int, ...]

    @property
    def tested_items(self) -> tuple[int, ...]:
        return self.sample


@frozen(kw_only=True)
class Settling(Entry):
    """Work has begun on the late items from position `start` on, so they wait no longer."""

    kind: ClassVar[str] = "settling"

    start: int


@frozen(kw_only=True)
class CohortEnded(Entry):
    """A cohort was met without a sample, and later items must not join it."""

    kind: ClassVar[str] = "cohort_ended"

    start: int
    end: int


def next_look(state: State, kind: str, label: str) -> int:
    own = (entry.look for entry in state.journal.all(RateDrawn) if (entry.contract, entry.label) == (kind, label))
    return 1 + max(own, default=0)


def cohort_ends(state: State) -> dict[int, int]:
    """By start. A cohort ends where the items did when a contract first drew from it, or met it without a sample."""
    return {entry.start: entry.end for entry in state.journal.round if isinstance(entry, RateDrawn | CohortEnded)}


def cohort_spans(state: State) -> Iterator[slice]:
    """All of a schema's contracts share them."""
    start, ends = 0, cohort_ends(state)
    while start == 0 or state.corpus.live[start:].any():
        yield slice(start, end := ends.get(start, len(state)))
        if end == len(state):
            return
        start = end
