"""A rule that decides on items as they arrive, without a pass of the planner."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from ..core.arrays import Bools, Floats, Ints, join
from .ranking import Placement, Ranking

Spans = tuple[tuple[int, int], ...]
"""Positions, as the start and the end of each run of them."""


@frozen(kw_only=True)
class RateTable:
    """How often one group's answers are audited, by band of scores. A rate of 1 leaves the band to people."""

    tier: int | None = None
    classes: tuple[int, ...] | None = None
    cuts: tuple[float, ...]
    """The rising scores at which the bands end. Nothing above the last is accepted."""
    rates: tuple[float, ...]
    unaudited: float = 1.0
    """Where nothing is audited, only the bands with at most this rate are accepted."""


@frozen(eq=False)
class Banding:
    """Where a rule puts some items. Each is -1, or a rate of 1, if no table holds the item."""

    table: Ints
    band: Ints
    rate: Floats


@frozen(kw_only=True)
class StandingRule:
    """An item that it accepts is audited if its random key is below its rate. People label what it does not accept."""

    ranking: Ranking
    tables: tuple[RateTable, ...]
    """They never overlap."""
    keys: str
    """Names the stream of random keys."""
    probe_rate: float = 0.0
    """The share of the other items that people are asked about first, and blind, to learn from."""
    delivers: bool = True
    """False if the items must wait for a test of their own."""
    withholds_audits: bool = True
    """Whether an audited item waits for its person, rather than getting the machine's label meanwhile."""

    def band(self, placement: Placement) -> Banding:
        count, labels = len(placement.score), set(placement.label.tolist()) if len(self.tables) > 1 else None
        banding = Banding(np.full(count, -1), np.full(count, -1), np.ones(count))
        for index, table in enumerate(self.tables):
            if labels is not None and table.classes is not None and labels.isdisjoint(table.classes):
                continue
            inside = placement.score <= table.cuts[-1]
            if table.tier is not None:
                inside &= placement.tier == table.tier
            if table.classes is not None:
                inside &= (placement.label[:, None] == table.classes).any(axis=1)
            bands = np.searchsorted(table.cuts, placement.score[inside])
            banding.table[inside], banding.band[inside] = index, bands
            banding.rate[inside] = np.asarray(table.rates)[bands]
        return banding

    def accepts_unaudited(self, placement: Placement) -> Bools:
        banding = self.band(placement)
        most = np.array([*(table.unaudited for table in self.tables), 0.0])[banding.table]
        return np.asarray((banding.rate < 1) & (banding.rate <= most))


@frozen(kw_only=True)
class RuleInForce:
    """A standing rule, and the items that it decides: those from `start` on, and the earlier ones in `spans`."""

    rule: StandingRule
    start: int
    spans: Spans = ()

    def governs(self, position: int) -> bool:
        return position >= self.start or any(start <= position < end for start, end in self.spans)


def to_spans(positions: Ints) -> Spans:
    """The runs of these rising positions."""
    breaks = np.flatnonzero(np.diff(positions) > 1)
    starts, ends = np.r_[positions[:1], positions[breaks + 1]], np.r_[positions[breaks], positions[-1:]] + 1
    return tuple(zip(starts.tolist(), ends.tolist(), strict=True))


def from_spans(spans: Sequence[tuple[int, int]]) -> Ints:
    return join(np.arange(start, end) for start, end in spans)
