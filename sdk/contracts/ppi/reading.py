"""What a group's sample says, or all groups' samples together."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from ...core.arrays import Floats, Ints, join
from ...stats.difference import SampleFit
from ...stats.survey import Estimate, Interval, Machine, Survey
from ..estimating.removals import holding_both


@frozen(eq=False)
class GroupSample:
    """The items at `positions`, of which those at the indices `drawn` were drawn at this `rate`."""

    positions: Ints
    survey: Survey
    drawn: Ints
    seen: Floats
    """By outcome and drawn item; NaN for a missing answer."""
    rate: float

    @classmethod
    def pooled(cls, samples: Sequence["GroupSample"], machine: Machine) -> "GroupSample":
        positions = join(sample.positions for sample in samples)
        probability = np.concatenate([sample.survey.probabilities(sample.rate) for sample in samples])
        starts = np.cumsum([0, *(len(sample.positions) for sample in samples)])
        drawn = join(start + sample.drawn for start, sample in zip(starts, samples, strict=False))
        seen = np.hstack([sample.seen for sample in samples])
        return cls(positions, Survey(machine.take(positions), probability), drawn, seen, 1.0)

    def fit(self) -> SampleFit:
        return self.survey.fit(self.drawn, self.seen, self.rate)

    def estimates(self, alpha: float, span: tuple[float, float]) -> list[Estimate]:
        return self.survey.estimates(self.drawn, self.seen, self.rate, alpha, span)


@frozen(eq=False)
class Reading:
    """The first `size` items of a group's order. They come after its dev items in the sample."""

    sample: GroupSample
    size: int
    restored: GroupSample | None = None
    """The same with its removed items, if it had any."""
    others_removed: int = 0
    """How many removed items that leaves out."""

    @classmethod
    def pooled(cls, readings: Sequence["Reading"], machine: Machine) -> "Reading":
        restored = None
        if any(reading.restored for reading in readings):
            restored = GroupSample.pooled([reading.restored or reading.sample for reading in readings], machine)
        return cls(
            GroupSample.pooled([reading.sample for reading in readings], machine),
            sum(reading.size for reading in readings),
            restored,
            sum(reading.others_removed for reading in readings),
        )

    @property
    def answers(self) -> int:
        return int((~np.isnan(self.sample.seen[0, len(self.sample.drawn) - self.size :])).sum())

    @property
    def removed(self) -> int:
        return len(self.restored.positions) - len(self.sample.positions) if self.restored else 0

    def estimates(self, alpha: float, span: tuple[float, float] = (0, 1)) -> list[Estimate]:
        left = self.sample.estimates(alpha, span)
        if self.restored is None:
            return left
        (low, high), items = span, len(self.sample.positions)
        is_removed = ~np.isin(self.restored.positions[self.restored.drawn], self.sample.positions)
        outcomes = low + (high - low) * self.restored.seen[:, is_removed]
        totals = np.stack([np.nan_to_num(outcomes, nan=missing).sum(1) for missing in ((low + high) / 2, low, high)], 1)

        def without_removed(interval: Interval, total: Floats) -> Interval:
            figures = np.array([interval.estimate, interval.low, interval.high]) * (items + self.removed) - total
            return Interval(*(figures / items).clip(low, high).tolist())

        found = []
        for own, whole, total in zip(left, self.restored.estimates(alpha, span), totals, strict=True):
            both, alone = without_removed(whole, total), without_removed(whole.people_only, total)
            net = Estimate(both.estimate, both.low, both.high, alone, None)
            found.append(holding_both(own, net, (high - low) * self.others_removed / items))
        return found
