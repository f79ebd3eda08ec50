"""One contract on one cohort: a ranking of the answers that could be accepted, a sample of it, and a cut."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np
from attrs import frozen

from ...core.arrays import Bools, Floats, Ints
from ...core.identity import terms_of
from ...planning.ranking import Ranking
from ...planning.standing_rule import from_spans, to_spans
from ...stats.exact import look_level
from ...stats.retrieval import RatePlan, allowed_misses, misses_p, most_sampled
from .answers import LabelAnswers
from .entries import RateDrawn, next_look

BOUND_SHARE = 0.15
"""The share of a look's level that bounds the right labels among the machine's own, if any are counted."""
NOTHING = np.zeros(0, np.int64)


@frozen(kw_only=True, eq=False)
class Preparation:
    """What comes before the sample: items to read, or else the rate to draw it at."""

    read: Ints = NOTHING
    rate: float | None = None
    plan: RatePlan | None = None


@frozen(kw_only=True)
class Cut:
    """The test of a complete sample, on the labels that are in."""

    items: int
    """How many of the safest candidates pass."""
    right: int
    """At least so many final labels rightly have the label."""
    allowed: int
    errors: int
    """Sampled before the cut."""
    p: float


class Search(ABC):
    """An error is a candidate that would harm the claim if it were accepted."""

    error_name: ClassVar[str]
    """What its errors are called."""

    def __init__(self, answers: LabelAnswers, span: slice) -> None:
        self.answers, self.state, self.contract, self.span = answers, answers.state, answers.contract, span
        self._terms = terms_of(self.contract)
        self.inside = np.zeros(len(self.state), bool)
        self.inside[span] = True
        self.live: Bools = self.inside & self.state.corpus.live

    @property
    @abstractmethod
    def candidates(self) -> Ints:
        """The answers that the test decides on, safest first. Those removed after the draw keep their place."""

    @property
    @abstractmethod
    def unconcerned(self) -> Bools:
        """The answers that may be accepted without this contract's test."""

    @property
    @abstractmethod
    def pool(self) -> Ints:
        """The candidates that a sample would now be drawn from."""

    @property
    @abstractmethod
    def errors(self) -> Bools:
        """By position: labelled items that count as errors."""

    @property
    @abstractmethod
    def test_level(self) -> float:
        """What is left of the look's level for the cut."""

    @abstractmethod
    def right_labels(self) -> int:
        """A lower bound on the cohort's final labels that rightly have the label, once people have read the rest."""

    @abstractmethod
    def prepare(self) -> Preparation:
        """The plan that takes the fewest labels. No budget changes it, since a part of any plan buys nothing."""

    @abstractmethod
    def may_be_right(self, cut: Cut) -> Bools:
        """By position: the items that could have counted among the right labels."""

    def known_errors(self) -> int:
        """Errors outside the candidates, which use up the allowance."""
        return 0

    def is_within_allowance(self) -> bool:
        return self.known_errors() <= allowed_misses(self.right_labels(), self.contract.at_least)

    def next_batch(self, cut: Cut) -> Ints:
        """The candidates past the cut that people should read now."""
        return self.candidates[cut.items :]

    def relies_on(self, accepted: Bools) -> Bools:
        """The machine labels without which the claim would not hold."""
        return np.zeros(len(self.state), bool)

    def waits_for(self) -> int:
        """How many labels another contract must get before this one can be judged."""
        return 0

    def least_sample(self) -> float:
        """About how small the sample could be, while there is no plan for it."""
        return 0.0

    def warning(self) -> str | None:
        return None

    @property
    def drawn(self) -> RateDrawn | None:
        key = (self._terms, self.span.start)
        return next((e for e in self.state.journal.round.all(RateDrawn) if (e.terms, e.start) == key), None)

    @property
    def look(self) -> int:
        return self.drawn.look if self.drawn else next_look(self.state, self.contract.kind, self.contract.label)

    @property
    def level(self) -> float:
        return look_level(self.contract.confidence, self.look)

    def draw(self, ranking: Ranking, rate: float) -> RateDrawn:
        """Each look has a random stream of its own, so no label that came before tells which items it takes."""
        contract, pool, look = self.contract, self.pool, next_look(self.state, self.contract.kind, self.contract.label)
        keys = self.state.sample_keys(contract.kind, contract.label, look)[pool]
        sample = pool[keys < rate][np.argsort(keys[keys < rate], kind="stable")]
        return RateDrawn(
            contract=contract.kind,
            label=contract.label,
            terms=self._terms,
            start=self.span.start,
            end=self.span.stop,
            look=look,
            level=look_level(contract.confidence, look),
            ranking=ranking,
            rate=rate,
            pool=len(pool),
            left_out=to_spans(np.setdiff1d(self.candidates, pool)),
            changed=to_spans(np.flatnonzero(self.answers.changed & self.inside)),
            sample=tuple(sample.tolist()),
        )

    @cached_property
    def sampled_errors(self) -> Ints:
        """Their places among the candidates. A sampled item without a blind label counts as one."""
        assert self.drawn is not None
        sampled = np.zeros(len(self.state), bool)
        sampled[list(self.drawn.sample)] = True
        return np.flatnonzero((sampled & (self.errors | (self.state.people.given == 0)))[self.candidates])

    def cut(self, right: int | None = None) -> Cut:
        """The test; or, given more `right` labels than are known, where it would end."""
        assert self.drawn is not None
        right = self.right_labels() if right is None else right
        allowed = allowed_misses(right, self.contract.at_least) - self.known_errors()
        most, places = most_sampled(allowed, self.drawn.rate, self.test_level), self.sampled_errors
        items = 0 if most < 0 else int(places[most]) if most < len(places) else len(self.candidates)
        errors = int(np.searchsorted(places, items))
        return Cut(
            items=items, right=right, allowed=allowed, errors=errors, p=misses_p(errors, allowed, self.drawn.rate)
        )

    def changed_since_draw(self, cut: Cut) -> int:
        """How many right labels the cohort may have lost since its sample was drawn, by removal or relabelling."""
        assert self.drawn is not None
        changed = self.answers.changed & self.inside
        changed[from_spans(self.drawn.changed)] = False
        return int((changed & self.may_be_right(cut)).sum())

    def _ranked(self, chosen: Bools, risk_of_label: float) -> Ints:
        """These answers, safest first: `risk_of_label` is 1 if a higher chance of the label is riskier, else -1."""
        chosen = chosen & self.answers.usable & self.inside
        chosen[from_spans(self.drawn.left_out if self.drawn else ())] = False
        positions = np.flatnonzero(chosen)
        ties = self.state.random_keys("tie")[positions]
        return positions[np.lexsort((ties, risk_of_label * self.answers.chances(positions)))]


def grid(items: int) -> Floats:
    """Prefix sizes to plan on, closer together at the risky end."""
    return np.asarray(items - np.unique(np.r_[0, np.geomspace(1, max(items, 1), 96).round()])[::-1])
