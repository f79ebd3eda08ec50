"""The labels of a stored study, and their losses."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from ..core.definition import Value
from ..stats.exact import is_wrong
from .answered import Answered, merge
from .opinions import Opinions
from .predicted import ItemProbabilities, Predicted, Probabilities
from .ranking import ABSTAINED

NOT_COMPUTED = -1.0


class StoredValues:
    """The `Values` of a stored study. A loss that only the client can compute is noted in `unknown`."""

    def __init__(
        self,
        predicted: Predicted,
        answered: Answered,
        opinions: Opinions,
        probabilities: Probabilities = lambda tier, positions: (),
    ) -> None:
        self.predicted, self.answered, self.opinions = predicted, answered, opinions
        self.schema, self.labels, self.unknown = opinions.schema, answered.labels, opinions.loss.unknown
        self.computed: Floats | None = None
        """By tier and position: the losses worked out so far, if an engine keeps them between passes."""
        self._probabilities = probabilities

    def losses(self, tiers: Ints, positions: Ints) -> Floats:
        # What a second opinion or a ruling means depends on the round, so those losses are never kept.
        is_plain = (self.answered.reviews[positions] == 0) & ~self.answered.ruled[positions]
        if self.computed is None or not len(self.computed):
            losses = self._compute(tiers, positions)
        else:
            is_kept = (tiers >= 0) & is_plain
            losses = np.where(is_kept, self.computed[tiers, positions], NOT_COMPUTED)
            if len(new := np.flatnonzero(losses == NOT_COMPUTED)):
                losses[new] = self._compute(tiers[new], positions[new])
                kept = new[is_kept[new] & (not self.unknown)]
                self.computed[tiers[kept], positions[kept]] = losses[kept]
        if self.opinions.reviewed:
            self._mark_unreviewed(losses, tiers, positions, is_plain)
        return losses

    def _mark_unreviewed(self, losses: Floats, tiers: Ints, positions: Ints, is_plain: Bools) -> None:
        """In a test, a disagreement that lacks its second opinion is a missing answer."""
        is_lone = is_plain & (self.answered.given[positions] == 1) & ~self.opinions.dev[positions]
        is_due = is_lone & is_wrong(losses, self.opinions.tolerance)
        for index, tier in enumerate(self.predicted.tiers):
            losses[is_due & (tiers == index) & (tier.label[positions] != ABSTAINED)] = np.nan

    def _compute(self, tiers: Ints, positions: Ints) -> Floats:
        return np.array([self._loss(*pair) for pair in zip(tiers.tolist(), positions.tolist(), strict=True)], float)

    def _loss(self, tier: int, position: int) -> float | None:
        blind, machine = self.human(position), self.machine(tier, position)
        if blind is None or machine is None:
            return None if blind is None else 1.0
        later = self.opinions.afterthoughts(position)
        losses = [None if label is None else self.loss(machine, label) for label in (blind, *later)]
        return None if None in losses else max(loss or 0.0 for loss in losses)

    def machine(self, tier: int, position: int) -> Value | None:
        return self.predicted.value(tier, position)

    def probabilities(self, tier: int, positions: Ints) -> Iterable[ItemProbabilities]:
        return self._probabilities(tier, positions)

    def human(self, position: int) -> Value | None:
        return self.opinions.tested(position)

    def unreviewed(self, position: int) -> Value | None:
        return merge(self.schema, self.votes(position))

    def final(self, position: int) -> Value | None:
        return self.opinions.final(position) if position in self.labels else None

    def votes(self, position: int) -> dict[str, Value]:
        return self.labels[position].blind if position in self.labels else {}

    def loss(self, a: Value, b: Value) -> float | None:
        return self.opinions.loss(a, b)

    def distinct(self) -> Sequence[Value]:
        return self.predicted.values
