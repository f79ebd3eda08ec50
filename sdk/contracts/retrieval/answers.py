"""What the cascade and people say of one label."""

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...planning.ranking import ABSTAINED, NEVER, Placement, Ranking, TierRule
from ...planning.state import State
from .entries import RateDrawn
from .record import LabelContract

LEAST_PASSED_ON = 0.2
"""Of a tier's other answers, at least this share, the least sure, go on to the next tier."""
_WORTH_A_CALL = 0.1
"""A further tier is taken to save this share of a human label on each item that it answers."""


def shares_schema(state: State) -> bool:
    """Whether a contract of another kind also tests the schema's labels, and so chooses which tier's are delivered."""
    return any(contract.gates and not isinstance(contract, LabelContract) for contract in state.contracts)


def choose_ranking(state: State) -> Ranking:
    """An item stops at a tier that is sure of a label which no contract looks for, if the next tier is dear."""
    if drawn := state.journal.round.last(RateDrawn):
        return drawn.ranking
    contracts = [contract for contract in state.contracts if isinstance(contract, LabelContract)]
    sought = np.any([values_with_label(state, contract) for contract in contracts], axis=0)
    rules = [TierRule()] * len(state.tiers)
    for index, tier in enumerate(() if shares_schema(state) else state.tiers[:-1]):
        share = LEAST_PASSED_ON
        if state.tiers[index + 1].known.any():
            price = max(state.prices[index + 1], 1e-12)
            share = max(share, _WORTH_A_CALL * state.definition.humans.usd_per_label / price)
        others = tier.confidence[(tier.label != ABSTAINED) & ~sought[tier.label] & state.corpus.live]
        if share < 1 and len(others):
            stop = -float(np.nextafter(np.quantile(others, share, method="lower"), 2))
            by_class = np.where(sought[: len(state.schema.classes)], NEVER, stop).tolist()
            rules[index] = TierRule(stop=tuple(by_class or [stop]))
    return Ranking(tiers=tuple(rules), floor=state.definition.confidence_floor(state.schema))


def values_with_label(state: State, contract: LabelContract) -> Bools:
    """By the code of a machine's value, whether it has the label. The last element is for an abstention."""
    return np.array([*(contract.has_label(state.schema, value) for value in state.values.distinct()), False])


class LabelAnswers:
    """The arrays run over all positions."""

    def __init__(self, state: State, contract: LabelContract, placement: Placement) -> None:
        self.state, self.contract, self.placement = state, contract, placement
        has_label = values_with_label(state, contract)
        self.machine: Bools = has_label[placement.label]
        """Whether the cascade gives the label."""
        self.usable: Bools = np.isfinite(placement.score)
        """Whether the cascade's answer could be accepted."""
        for tier in state.tiers if shares_schema(state) else ():
            self.usable &= (tier.label == ABSTAINED) | (has_label[tier.label] == self.machine)
        self.surely, self.possibly, relabelled = self._by_people()
        """People gave the label, or may have. An edit made after seeing the machine's answer counts against it."""
        self.changed: Bools = relabelled | ~state.corpus.live
        """The item was removed, or its final label and its blind one differ on this label."""
        self.unlabelled: Bools = state.corpus.live & ~state.people.labelled
        self.skipped: Bools = self.unlabelled & (state.people.skipped > 0)
        self.to_label: Bools = self.unlabelled & ~self.skipped
        """People may still be asked for its label."""

    def chances(self, positions: Ints) -> Floats:
        """Each item's chance of having the label, by the source's probabilities or else by its confidence."""
        chances = np.zeros(len(positions))
        for index, tier in enumerate(self.state.tiers):
            own = positions[inside := self.placement.tier[positions] == index]
            implied = np.where(self.machine[own], tier.confidence[own], 1 - tier.confidence[own])
            stated = self._probabilities(index, own)
            chances[inside] = np.where(np.isnan(stated), implied, stated + 1e-9 * implied)
        return chances

    def _probabilities(self, tier: int, positions: Ints) -> Floats:
        """NaN where the source gave none. Reading them is slow, so they are kept between passes."""
        state, labels = self.state, self.contract.ranked_labels(self.state.schema)
        key = ("chances", state.cascade, tier, labels)
        kept = state.memo.get(key, np.zeros(0))
        column: Floats = np.concatenate([kept[: len(state)], np.full(max(0, len(state) - len(kept)), -1.0)])
        unread = positions[column[positions] == -1]
        column[unread] = np.nan
        for position, given in state.values.probabilities(tier, unread) if labels else ():
            column[position] = sum(given.get(label, 0.0) for label in labels)
        state.memo[key] = column
        return column[positions]

    def _by_people(self) -> tuple[Bools, Bools, Bools]:
        state = self.state
        surely, possibly, relabelled = (np.zeros(len(state), bool) for _ in range(3))
        for position in np.flatnonzero(state.people.labelled).tolist():
            values = [state.values.final(position)]
            if state.people.given[position]:
                values.append(state.values.human(position))
            said = [None if value is None else self.contract.has_label(state.schema, value) for value in values]
            surely[position], possibly[position] = all(said), any(each is not False for each in said)
            relabelled[position] = True in said and False in said
        return surely, possibly, relabelled
