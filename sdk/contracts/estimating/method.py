"""What the sampled contracts have in common: groups of items in a drawn order, and a way to read a prefix of them."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

import numpy as np
from attrs import frozen

from ...core.arrays import Bools, Floats, Ints, join
from ...core.digest import digest
from ...planning.ranking import Placement
from ...planning.state import State
from ...stats.design import Order
from .entries import RULES, Finding, Population
from .record import SampledContract

C = TypeVar("C", bound=SampledContract, covariant=True)
Sizes: TypeAlias = dict[str, int]
"""The length of a prefix of each group's order."""


@frozen(eq=False)
class Group:
    """Items that are sampled together. They are ordered by their test keys, so contracts share their labels."""

    pool: Ints
    order: Order

    @classmethod
    def draw(cls, state: State, pool: Ints, weight: Floats) -> "Group":
        return cls(pool, Order.draw(state.test_keys[pool], weight))

    def first(self, size: int) -> Ints:
        return self.pool[self.order.index[:size]]

    def __len__(self) -> int:
        return len(self.pool)


class Method(ABC, Generic[C]):
    """One contract on one population. Its findings depend on the labels alone, never on the state of requests."""

    is_test: ClassVar[bool] = True
    """A test spends looks, and speaks of the items that it was run on. An estimate follows the corpus as it changes."""

    def __init__(
        self, state: State, contract: C, delivered: Placement, population: Population, rules: int = RULES
    ) -> None:
        self.state, self.contract, self.delivered, self.population = state, contract, delivered, population
        self.rules = rules
        """Earlier ones serve only to recheck a stored finding."""

    @cached_property
    def members(self) -> Ints:
        inside = self.state.corpus.live[: self.population.end].copy()
        inside[list(self.population.kept)] = True
        return np.flatnonzero(inside)

    @property
    @abstractmethod
    def groups(self) -> dict[str, Group]: ...

    @abstractmethod
    def first_sizes(self) -> Sizes: ...

    @abstractmethod
    def measure(self, sizes: Sizes, look: int, final: bool) -> Finding:
        """Only a `final` sample is tested, at this look."""

    @property
    def has_target(self) -> bool:
        """Without one, a contract is met by its first figures, and the rest of its sample still sharpens them."""
        return True

    @property
    def is_eager(self) -> bool:
        """Whether it takes in every new label and group, and grows its sample, without waiting for open requests."""
        return False

    def is_contradicted(self, finding: Finding) -> bool:
        """Whether labels outside its sample have since ruled out a finding's figures."""
        return False

    def obstacle(self) -> Finding | None:
        """Why no sample is worth drawing."""
        return None

    def people(self, positions: Ints) -> Ints:
        """How many people each item needs. It follows from the item's own random key, never from an answer."""
        return self.state.crowd(positions)

    def lacking(self, positions: Ints) -> Ints:
        """How many labels each item still waits for. Once a request is skipped, nobody is left to ask."""
        return self.state.lacking_votes(positions, self.people(positions))

    def readable(self, positions: Ints) -> Bools:
        """Whether an estimate need not wait for each item of its own sample."""
        return self.lacking(positions) < 1

    def answered(self, positions: Ints) -> Bools:
        return self.state.people.given[positions] >= np.minimum(self.people(positions), 2)

    def sample(self, sizes: Sizes) -> Ints:
        return join(group.first(sizes.get(name, 0)) for name, group in self.groups.items())

    def reads(self, sizes: Sizes) -> tuple[object, ...]:
        """All that a finding depends on within one setting."""
        sample, state = self.sample(sizes), self.state
        votes = [state.values.votes(position) for position in sample.tolist()]
        return (self.population.end, sample.tolist(), votes, self.delivered.tier[sample].tolist())

    def digest(self, sizes: Sizes) -> str:
        return digest(*self.reads(sizes))


MethodType: TypeAlias = type[Method[Any]]
