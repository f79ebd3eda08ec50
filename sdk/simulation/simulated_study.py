"""One study, played through in memory by the real planner, with known labels standing in for people."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from attrs import evolve, frozen

from ..contracts.base import Delivery, kind_of
from ..contracts.driver import Decision, advance, learning_goal
from ..core.arrays import Bools, Floats, Ints
from ..core.definition import Definition, Value
from ..planning.journal import Journal
from ..planning.learning import is_learning, note_fit, training_of
from ..planning.predicted import ItemProbabilities
from ..planning.ranking import TierAnswers
from ..planning.state import Corpus, Mode, People, State, Values
from ..stats.exact import is_wrong
from .replay import Replay

if TYPE_CHECKING:
    from .learner import SimulatedLearner


@frozen(kw_only=True)
class SimulatedRun:
    """How one simulated study ended."""

    human_labels: int
    accepted: int
    left: int
    """Items without an accepted machine label: what people must label to finish the data set."""
    errors: int
    """Accepted labels that are wrong, by the first contract's tolerance."""
    rounds: int
    """Batches of requests, the last fill-in included."""
    calls: tuple[int, ...]
    """By tier."""
    usd: float
    """For the calls and the human labels."""
    met: bool
    broken: bool
    """A contract was met, and the labels delivered miss its target."""


class SimulatedStudy:
    """Plays the engine's part, and the sources' and people's. The definition has one schema."""

    def __init__(
        self, definition: Definition, replay: Replay, seed: int, learner: "SimulatedLearner | None" = None
    ) -> None:
        """The replay's row for a learner is filled in when it is frozen."""
        size, self.learner = len(replay), learner
        self.replay, self.rounds, self.asked = replay, 0, 0
        self.state = State(
            definition=definition,
            schema=definition.schema(),
            seed=seed,
            corpus=Corpus(np.arange(size, dtype=np.uint64), np.ones(size, bool), np.full(size, -1)),
            tiers=_unasked(replay),
            prices=replay.prices,
            cascade="",
            people=People.none(size),
            # Accepting and learning need only the part of `Values` that follows.
            values=cast(Values, self),
            journal=Journal(),
            watched=False,
        )

    def losses(self, tiers: Ints, positions: Ints) -> Floats:
        loss = np.where(tiers >= 0, self.replay.loss[tiers, positions], 1.0)
        return np.where(self.state.people.given[positions] > 0, loss, np.nan)

    def final(self, position: int) -> Value:
        return self.replay.truth[position]

    human = final

    def probabilities(self, tier: int, positions: Ints) -> Iterable[ItemProbabilities]:
        column = self.replay.probabilities.get(tier)
        return ((at, shares) for at in positions.tolist() if (shares := column[at]) is not None) if column else ()

    def distinct(self) -> Sequence[Value]:
        return self.replay.values

    def change_cascade(self, replay: Replay) -> None:
        self.replay, self.state.tiers, self.state.prices = replay, _unasked(replay), replay.prices
        self.state.cascade += "+"

    def run(self, mode: Mode = "auto") -> Decision:
        """Go as far as is possible without people."""
        state, budget = self.state, self.state.definition.budgets.human_labels
        state.budget_left = None if budget is None else budget - self.asked
        while True:
            decision = advance(state, mode)
            if decision.learning and decision.learning.fit_is_due:
                self._refit()
            elif not decision.wanted.any():
                return decision
            self._reveal(decision.wanted)

    def _refit(self) -> None:
        state, learner = self.state, self.learner
        assert learner
        training, known = training_of(state, learning_goal(state)), [tier.known for tier in state.tiers]
        note_fit(state, learner.refit(training, known))
        if not is_learning(state):
            self.replay = evolve(learner.replay(training, known), prices=self.replay.prices)
            state.tiers, known[learner.tier] = _unasked(self.replay), np.zeros(len(state), bool)
            self._reveal(known)

    def _reveal(self, wanted: Iterable[Bools]) -> None:
        """Have each tier answer these items."""
        for tier, recorded, items in zip(self.state.tiers, self.replay.tiers, wanted, strict=True):
            tier.known[items], tier.label[items] = True, recorded.label[items]
            tier.confidence[items] = recorded.confidence[items]

    def requests(self, decision: Decision) -> tuple[Ints, Ints]:
        """The items to ask for, in order, and how many people for each."""
        others = np.r_[decision.fill_in, decision.audits]
        positions = np.r_[decision.sample.positions, others]
        counts = np.r_[decision.sample.counts, np.ones(len(others), np.int64)]
        covered = slice(None) if self.state.budget_left is None else counts.cumsum() <= self.state.budget_left
        return positions[covered], counts[covered]

    def answer(self, positions: Ints, counts: Ints) -> None:
        self.state.people.given[positions] += counts
        self.state.people.labelled[positions] = True
        self.asked, self.rounds = self.asked + int(counts.sum()), self.rounds + 1

    def finish(self) -> SimulatedRun:
        """Answer batch after batch, until none is asked."""
        while len((requests := self.requests(decision := self.run()))[0]):
            self.answer(*requests)
        return self.outcome(decision)

    def outcome(self, decision: Decision) -> SimulatedRun:
        """Judge the labels that this decision delivers."""
        state, size = self.state, len(self.replay)
        accepted = np.flatnonzero((decision.accepted >= 0) & ~state.people.labelled)
        losses, delivered = self.replay.loss[decision.accepted[accepted], accepted], decision.delivered.take(accepted)
        tolerance = next((c.tolerance_for(state.schema) for c in state.contracts if c.gates), None)
        wrong = is_wrong(losses, state.schema.default_tolerance if tolerance is None else tolerance)
        met = [c for c, result in zip(state.contracts, decision.results, strict=True) if result.status == "met"]
        delivery = Delivery(positions=accepted, placement=delivered, losses=losses, truth=self.replay.truth)
        broken = any(kind_of(contract).is_broken(state, contract, delivery) for contract in met)
        calls = tuple(int(tier.known.sum()) for tier in state.tiers)
        return SimulatedRun(
            human_labels=self.asked,
            accepted=len(accepted),
            left=size - len(accepted),
            errors=int(wrong.sum()),
            rounds=self.rounds,
            calls=calls,
            usd=float(np.dot(calls, state.prices)) + self.asked * state.definition.humans.usd_per_label,
            met=all(result.status == "met" for result in decision.results),
            broken=broken,
        )


def _unasked(replay: Replay) -> tuple[TierAnswers, ...]:
    return tuple(TierAnswers.none(len(replay)) for _ in replay.tiers)
