"""A contract's sample: what to ask for within the budget, and which part of it an estimate may read."""

import numpy as np
from attrs import evolve, frozen

from ...core.arrays import Ints, join
from ...core.definition import Contract
from ...planning.journal import Journal
from ...planning.requests import RequestPlan
from ...planning.state import State
from .entries import FIRST_RULES, Estimated, Population, Sampled, scope_of
from .method import Method, Sizes
from .record import SampledContract

BULK_REMOVAL = 0.02
"""Past this share of the undrawn items, a removal has made another corpus."""


@frozen(eq=False)
class AffordableSample:
    """As much of a planned sample as the budget covers, with its groups shuffled into one another."""

    sizes: Sizes
    positions: Ints
    rank: Ints
    """Where each position stands when the groups are laid end to end."""
    lacking: Ints
    short_of_budget: bool
    waiting: int
    """Its open requests."""

    @classmethod
    def of(cls, method: Method[SampledContract], planned: Sizes, requests: RequestPlan) -> "AffordableSample":
        planned = {name: min(planned[name], len(group)) for name, group in method.groups.items()}
        positions = method.sample(planned)
        rank = np.argsort(np.concatenate([np.arange(size) / max(size, 1) for size in planned.values()]), kind="stable")
        positions, lacking = positions[rank], method.lacking(positions[rank])
        cost = np.maximum(lacking - requests.counts[positions], 0).cumsum()
        covered = (
            len(rank)
            if requests.budget_left is None
            else int(np.searchsorted(cost, requests.budget_left, side="right"))
        )
        group = np.repeat(np.arange(len(planned)), list(planned.values()))[rank]
        sizes = dict(zip(planned, np.bincount(group[:covered], minlength=len(planned)).tolist(), strict=True))
        kept = np.argsort(np.argsort(rank[:covered]))
        positions, lacking = positions[:covered], lacking[:covered]
        waiting = lacking[np.isin(positions, method.state.one_of_each(positions[lacking > 0]))].sum()
        return cls(sizes, positions, kept, lacking, covered < len(rank), int(waiting))

    def ask(
        self, method: Method[SampledContract], requests: RequestPlan, entries: Journal, planned: Sampled
    ) -> Sampled | None:
        """Ask for it. Returns the entry to append, if it plans or asks anything new."""
        orders = [method.groups[name].order.probabilities(size) for name, size in self.sizes.items()]
        probability, people = np.concatenate(orders)[self.rank], method.people(self.positions)
        wanted = self.lacking > 0
        requests.ask(self.positions[wanted], probability[wanted], people[wanted])
        new, last = wanted & ~np.isin(self.positions, drawn(entries)), entries.last(Sampled)
        if last and not new.any() and (last.sizes, last.end) == (planned.sizes, planned.end):
            return None
        positions, chances, crowds = (tuple(column[new].tolist()) for column in (self.positions, probability, people))
        return evolve(planned, new=positions, probabilities=chances, people=crowds)


def drawn(entries: Journal) -> Ints:
    return join(np.array(entry.new, np.int64) for entry in entries.all(Sampled))


def keep_asking(state: State, requests: RequestPlan, entries: Journal) -> int:
    """Leave open the requests that these entries made, and count them."""
    for entry in entries.all(Sampled):
        positions = np.array(entry.new, np.int64)
        still = state.people.open[positions] > 0
        requests.ask(positions[still], np.array(entry.probabilities)[still], np.array(entry.people, np.int64)[still])
    return int(requests.counts[state.one_of_each(drawn(entries))].sum())


def readable_sizes(method: Method[SampledContract], batch: AffordableSample, through: Ints) -> Sizes:
    """Each group's prefix up to the last of `through`, and on while answers are in, whoever asked for them."""
    sizes, labelled = {}, int(np.count_nonzero(method.state.people.given + method.state.people.skipped))
    for name, group in method.groups.items():
        start = int(np.flatnonzero(np.isin(group.first(batch.sizes[name]), through)).max(initial=-1)) + 1
        positions, own = group.first(start + labelled + 1)[start:], batch.sizes[name] - start
        waits = np.append(~method.readable(positions[:own]), method.lacking(positions[own:]) > 0)
        sizes[name] = start + (int(waits.argmax()) if waits.any() else len(waits))
    return sizes


def has_moved(state: State, contract: Contract, entries: Journal, last: Estimated, is_test: bool) -> bool:
    """Whether items that a finding spoke of have been removed since, or put in other groups."""
    keeps_removed = is_test or last.finding.rules == FIRST_RULES
    population = population_of(state, entries, last.population.end) if keeps_removed else last.population
    return last.scope != scope_of(state, contract, population)


def population_of(state: State, entries: Journal, end: int) -> Population:
    """A test's items. Drawn ones stay when they are removed, unless they went with a share of all the others."""
    live, people, first = state.corpus.live[:end], state.people, next(iter(entries.all(Sampled)), None)
    asked = (people.given + people.skipped > 0)[:end] & ~(state.dev | state.aside)[:end]
    kept = np.flatnonzero(asked & ~live)
    if not len(kept) or (people.given[:end] > 0)[live].all():
        return Population(end=end)
    gone = int((~live).sum()) - len(kept) - (first.removed if first else 0)
    share = gone / max(1, gone + int((live & ~asked).sum()))
    in_bulk = share > BULK_REMOVAL and len(kept) <= 2 * share * asked.sum() + 3
    return Population(end=end, kept=() if in_bulk else tuple(kept.tolist()))
