"""A cohort: the items that could have been drawn for one series of tests, and the samples drawn from them."""

from functools import cached_property

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from ...core.arrays import Bools, Floats, Ints
from ...core.digest import digest
from ...core.status import ContractStatus, Forecast
from ...planning.dev import dev_batches, working_dev
from ...planning.journal import Journal, Round
from ...planning.learning import learner_of
from ...planning.ranking import Placement
from ...planning.requests import RequestPlan
from ...planning.state import Mode, State, lowest
from .cells import LookDesign
from .entries import CohortEntry, Drawn, Look, Opened, Scheduled, Violated
from .inputs import Dev, PlanningInputs, Target
from .record import SelectiveRisk, risks_on
from .stream_entries import stream_start


@frozen(kw_only=True)
class CohortProgress:
    """How far a procedure has come with a cohort. The status is the cohort's unless a look has met it."""

    reason: str
    status: ContractStatus = "insufficient"
    settled: bool = False
    """No more sample is coming, so what the rule does not accept may go to people."""
    labels_needed: int | None = None
    forecast: Forecast | None = None
    notes: list[str] = field(factory=list)


AWAITING_SOURCES = CohortProgress(reason="The sources have yet to answer some items.")
AWAITING_RUN = CohortProgress(reason="The next run takes it further.")
TRICKLE = CohortProgress(reason="They wait for more, until a test costs about as few labels an item as the first did.")


def risks_of(state: State) -> list[SelectiveRisk]:
    return risks_on(state.definition, state.schema)


def tested_end(state: State) -> int:
    """Where the items that cohorts take end: at the last one, or where a stream begins."""
    start = stream_start(state.journal)
    return len(state) if start is None else start


def shares_schema(state: State) -> bool:
    """Whether a contract of another kind also gates the schema's labels."""
    return any(contract.gates and not isinstance(contract, SelectiveRisk) for contract in state.contracts)


class Cohort:
    """The items from position `start` on, up to where the cohort was closed when its first test sample was drawn."""

    def __init__(self, state: State, requests: RequestPlan, start: int, mode: Mode = "auto") -> None:
        self.state, self.requests, self.start = state, requests, start
        opened, ready = self.entries.last(Opened), len(state) if state.held_from is None else state.held_from
        self.end = opened.end if opened else tested_end(state)
        if not opened and 0 < start < ready:
            self.end = min(self.end, ready)
        self.is_held = self.end > ready
        """Whether a contract of another kind has yet to finish with some of its items."""
        self.mode: Mode = "hold" if self.is_held else mode
        self.explicit = self.mode in ("certify", "retest")
        self.size = int(state.corpus.live[start : self.end].sum())
        self.targets = tuple(Target.of(risk, state.schema) for risk in risks_of(state))

    @property
    def entries(self) -> Journal:
        journal = self.state.journal
        return journal.kept("by cohort", lambda: _by_cohort(journal)).get(self.start) or Journal()

    @property
    def opened(self) -> bool:
        return self.entries.last(Opened) is not None

    @property
    def may_wait(self) -> bool:
        """Whether late items may wait for more. Not once another kind has had them read, and counts on their labels."""
        return not (self.explicit or self.opened or shares_schema(self.state))

    @property
    def violation(self) -> Violated | None:
        """The audits that refuted this cohort's result, and left the others' standing."""
        return self.entries.last(Violated)

    def open(self) -> None:
        if not self.opened:
            self.state.journal.append(Opened(start=self.start, end=self.end))

    @cached_property
    def members(self) -> Ints:
        """Its items outside dev, by tie-break key. One that was drawn stays, even if it was removed since."""
        state, people = self.state, self.state.people
        kept = (state.corpus.live | (people.given > 0) | (people.skipped > 0)) & ~state.dev & ~state.aside
        positions = self.start + np.flatnonzero(kept[self.start : self.end])
        return positions[np.argsort(state.random_keys("tie")[positions])]

    @cached_property
    def final_labels(self) -> int:
        """What `over: dataset` takes its share of: an item that everyone skipped may never get a label."""
        people, span = self.state.people, slice(self.start, self.end)
        return int((self.state.corpus.live[span] & (people.labelled[span] | (people.skipped[span] == 0))).sum())

    def forget_members(self) -> None:
        """Call after dev has grown."""
        self.__dict__.pop("members", None)

    @property
    def next_look(self) -> int:
        """Looks count across all cohorts and rounds, so that all of them together spend the allowed risk once.

        A schedule keeps the numbers of the steps that it left out: whether it ran them depended on its labels.
        """
        journal = self.state.journal
        began = next((entry for entry in reversed(journal.all(Round)) if entry.cause != "retry"), None)
        own = self.entries.all(Scheduled)
        others = (entry for entry in journal.since(began).all(Scheduled) if not any(entry is each for each in own))
        reserved = (schedule.look + len(schedule.steps) - 1 for schedule in others)
        return 1 + max([0, *reserved, *(look.number for look in journal.all(Look))])

    @property
    def dev_start(self) -> int:
        """A late cohort with no certified rule before it may be unlike the earlier items, so it has its own dev."""
        earlier = (look for look in self.state.journal.round.all(Look) if look.start < self.start)
        return 0 if any(trial.passed for look in earlier for trial in look.trials) else self.start

    @property
    def dev_items(self) -> Ints:
        positions = working_dev(self.state)
        return positions[positions >= self.dev_start]

    def dev(self, positions: Ints | None = None) -> Dev:
        """Dev's labels, or those of other items in the same form."""
        state, positions = self.state, self.dev_items if positions is None else positions
        answered = (state.people.given[positions] > 0) & np.all([t.known[positions] for t in state.tiers], axis=0)
        positions = positions[answered]
        loss = np.array([state.values.losses(np.full(len(positions), t), positions) for t in range(len(state.tiers))])
        compared = ~np.isnan(loss).any(axis=0)
        positions = positions[compared]
        tiers = tuple(tier.take(positions) for tier in state.tiers)
        return Dev(tiers=tiers, loss=loss[:, compared], probability=state.dev_probability[positions])

    def dev_digest(self) -> str:
        return digest(self.dev().loss.tolist())

    def inputs(self) -> PlanningInputs | None:
        """What a procedure may know; None while the first tier, or any tier on dev, has yet to answer."""
        state, members = self.state, self.members
        if not (self.requests.want(0, members) & self.requests.want_all(working_dev(state))):
            return None
        return PlanningInputs(
            tiers=tuple(tier.take(members) for tier in state.tiers),
            ties=state.random_keys("tie")[members],
            dev_keys=state.random_keys("dev")[members],
            dev=self.dev(),
            dev_rounds=dev_batches(state, self.dev_start),
            cohort_size=self.size,
            labelled=int(state.people.labelled[members].sum()),
            targets=self.targets,
            classes=len(state.schema.classes),
            per_class=any(risk.per_class for risk in risks_of(state)),
            pool_rare=not any(risk.tests_each_class for risk in risks_of(state)),
            floor=state.definition.confidence_floor(state.schema),
            prices=state.prices,
            usd_per_label=state.definition.humans.usd_per_label,
            dev_fraction=state.definition.humans.dev_fraction,
            budget_left=self.requests.budget_left,
            look=self.next_look,
            seed=state.seed,
            learner=learner_of(state),
        )

    def dev_waiting(self) -> int:
        return self._count_waiting(self.dev_items)

    def sample(self, step: LookDesign, placement: Placement | None) -> tuple[Ints, Floats]:
        """A step's test sample as indices of members, in the drawn order, with their inclusion probabilities."""
        keys, probability = self.state.test_keys[self.members], np.zeros(len(self.members))
        for pool, size in self._pools(step, placement):
            chosen = pool[lowest(keys[pool], size)]
            probability[chosen] = np.maximum(probability[chosen], min(1.0, size / max(1, len(pool))))
        index = np.flatnonzero(probability)
        index = index[np.argsort(keys[index], kind="stable")]
        return index, probability[index]

    def widen(self, step: LookDesign, placement: Placement | None) -> LookDesign:
        """The step with each sample carried on through the next random keys, as far as they have labels already."""
        keys, labelled = self.state.test_keys[self.members], self.state.people.given[self.members] > 0

        def reach(pool: Ints, size: int) -> int:
            ordered = labelled[pool[lowest(keys[pool], size + int(labelled[pool].sum()))]]
            return size + _leading(ordered[size:]) if size else 0

        whole, *parts = (reach(pool, size) for pool, size in self._pools(step, placement))
        cells = tuple(evolve(cell, size=size) for cell, size in zip(step.cells, parts, strict=True))
        return LookDesign(cells=cells, size=whole)

    def draw(
        self, step: LookDesign, placement: Placement | None, rung: int = 0, forecast: Forecast | None = None
    ) -> Drawn:
        self.open()
        step = self.widen(step, placement)
        positions = self.members[self.sample(step, placement)[0]]
        new = tuple(positions[self.state.people.given[positions] == 0].tolist())
        drawn = Drawn(start=self.start, step=step, rung=rung, new=new, forecast=forecast)
        self.state.journal.append(drawn)
        return drawn

    def ask(self, step: LookDesign, placement: Placement | None) -> tuple[Ints, bool]:
        """Ask for a step's sample. Returns as much of it as the budget covers, and whether that is all."""
        index, probability = self.sample(step, placement)
        covered = self.requests.ask(self.members[index], probability)
        return index[:covered], covered == len(index)

    def waiting(self, index: Ints) -> int:
        return self._count_waiting(self.members[index])

    def prefix(self, index: Ints, through: ArrayLike) -> Ints:
        """The part of a sample that a test may use: up to the last of `through`, and on while answers are in."""
        positions, people = self.members[index], self.state.people
        length = int(np.flatnonzero(np.isin(positions, through)).max(initial=-1)) + 1
        closed = (people.given[positions] + people.skipped[positions] > 0) & ~self.requests.waiting_for_first(positions)
        return index[: length + _leading(closed[length:])]

    def answered_prefix(self, index: Ints, drawn: Drawn) -> Ints:
        """Up to the last new answer. Requests before it that are still open count against the machine."""
        new, people = np.array(drawn.new, np.int64), self.state.people
        return self.prefix(index, new[(people.given[new] > 0) & ~people.shared[new]])

    def _count_waiting(self, positions: Ints) -> int:
        return len(self.state.one_of_each(positions[self.requests.waiting(positions)]))

    def _pools(self, step: LookDesign, placement: Placement | None) -> list[tuple[Ints, int]]:
        return [(np.flatnonzero(pool), size) for pool, size in step.pools(placement, len(self.members))]


def _by_cohort(journal: Journal) -> dict[int, Journal]:
    entries: dict[int, Journal] = {}
    for entry in journal.round.all(CohortEntry):
        entries.setdefault(entry.start, Journal()).append(entry)
    return entries


def _leading(flags: Bools) -> int:
    """How many flags are set before the first that is not."""
    return len(flags) if flags.all() else int(flags.argmin())
