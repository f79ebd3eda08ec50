"""The learner after one fit: its answers, and what its held-out answers say of it and of the other sources."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from ..core.arrays import Bools, Floats, Ints, Keys
from ..core.learning import Training
from .combiner import Chances, Combiner
from .features import Features
from .inputs import Advice, Matrix, Questions
from .model import Examples, Scorer


@frozen(kw_only=True, eq=False)
class Items:
    """Some of a study's items, as the learner sees them."""

    positions: Ints
    features: Features
    keys: Keys
    advice: Sequence[Advice] = ()
    """What each other source has answered, in the cascade's order."""

    def rows(self, positions: Sequence[int] | Ints) -> Ints:
        """Where these positions are among the items."""
        order = np.argsort(self.positions)
        return order[np.searchsorted(self.positions[order], np.asarray(positions, np.int64))]

    def at(self, positions: Sequence[int] | Ints) -> "Items":
        rows = self.rows(positions)
        features, advice = self.features.take(rows), [each.take(rows) for each in self.advice]
        return Items(positions=self.positions[rows], features=features, keys=self.keys[rows], advice=advice)


@frozen(kw_only=True, eq=False)
class Setting:
    """What stays the same all through a study."""

    questions: Questions
    earlier: int
    """How many of the other sources come before the learner."""
    descriptions: Features | None = None
    right: Bools | None = None
    """For a scale with a tolerance: whether each label will do for each true one."""


class Trained:
    """`known` holds the pool and every item that it is trained on. The fit is made when it is first needed."""

    def __init__(self, setting: Setting, training: Training, known: Items) -> None:
        self.setting, self.training, self.known = setting, training, known
        self._complete = min(1, setting.earlier)
        """How many of the other sources are sure to have answered every item: the cascade's first, at most."""
        self._labelled = known.rows(training.labelled)
        self._truth = setting.questions.encode(training.values)
        self._trained_on, self.examples = self._gather_examples()
        find = training.goal.find if training.goal else None
        self._find = None if find is None else setting.questions.labels.index(find)

    @property
    def is_blank(self) -> bool:
        """Whether it has no label to learn from."""
        return not len(self._trained_on)

    @property
    def can_consult(self) -> bool:
        """Whether some source has answered only a part of the items."""
        return len(self.known.advice) > self._complete

    @property
    def mix(self) -> Floats:
        return self.scorer.ridge.mix

    @property
    def scorer(self) -> Scorer:
        return self._fitted[0]

    @property
    def held_out(self) -> Matrix:
        """Each example's scores in a fit that left it out."""
        return self._fitted[1]

    @property
    def always_listed(self) -> int | None:
        """The label that gets a probability however low it scores."""
        return None if self.setting.questions.several else self._find

    def answer(self, items: Items) -> Chances:
        """An item that it was trained on gets its held-out answer, so that the planner is not misled by it."""
        return self._chances(self._scores(items), self._visible(items))

    def risk(self, chances: Chances) -> Floats:
        """Each item's chance of counting against the goal if no person sees it."""
        if self._find is None:
            return 1 - chances.best(self.setting.right)[1]
        return chances.of(1)[:, self._find] if self.setting.questions.several else chances.of(self._find)[:, 0]

    def risk_left_by_consulting(self) -> float:
        """The share of an item's risk that remains once every other source has answered it."""
        advice = self._labelled_advice
        without = [each.only(np.full(len(self._truth), tier < self._complete)) for tier, each in enumerate(advice)]
        after, before = (self.risk(self._chances(self._labelled_scores, given)).sum() for given in (advice, without))
        return min(1.0, float(after / max(before, 1e-9)))

    def gain_over_first_tier(self) -> float:
        """What its own scores add to the held-out log-likelihood of people's labels. Infinite with no tier before."""
        if not self._complete:
            return np.inf
        flat, advice = np.zeros_like(self._labelled_scores), self._labelled_advice
        alone = self._prior.fitted(flat, advice, self._truth).chances(flat, advice)
        both = self.combiner.chances(self._labelled_scores, advice)
        with_own, without = (np.log(each.of(self._truth[..., None]) + 1e-3).sum() for each in (both, alone))
        return float(with_own - without)

    def _gather_examples(self) -> tuple[Ints, Examples]:
        """People's labels, then the most accurate other source's answers to the items that it was consulted on."""
        known, rows, options = self.known, self._labelled, self._truth
        noise = np.ones(len(rows))
        consulted = np.setdiff1d(known.rows(self.training.consulted), rows)
        if len(consulted) and known.advice:
            errors = [(each.options[rows] != options).any(axis=1).sum() / (len(rows) + 1) for each in known.advice]
            teacher = known.advice[int(np.argmin(errors))]
            consulted = consulted[teacher.given[consulted]]
            rows, options = np.r_[rows, consulted], np.vstack([options, teacher.options[consulted]])
            # A source's errors are alike and don't average out, so a weak one must count for very little.
            noise = np.r_[noise, np.full(len(consulted), (1 - min(errors)) ** -6)]
        examples = Examples(
            features=known.features.take(rows),
            keys=known.keys[rows],
            options=options,
            noise=noise,
            advice=[each.take(rows) for each in known.advice[: self._complete]],
            descriptions=self.setting.descriptions,
        )
        return rows, examples

    @cached_property
    def _fitted(self) -> tuple[Scorer, Matrix]:
        return Scorer.fit(self.setting.questions, self.examples)

    @property
    def _labelled_scores(self) -> Matrix:
        """The scores of the items that people labelled."""
        return self.held_out[: len(self._labelled)]

    @cached_property
    def _labelled_advice(self) -> list[Advice]:
        return [each.take(self._labelled) for each in self.known.advice]

    @cached_property
    def combiner(self) -> Combiner:
        """Where only some items have the other sources' answers, it is fitted on people's labels both ways."""
        scores, truth, advice = self._labelled_scores, self._truth, self._labelled_advice
        if self.can_consult:
            twice, first = np.tile(np.arange(len(truth)), 2), np.arange(2 * len(truth)) < len(truth)
            scores, truth = scores[twice], truth[twice]
            advice = [each.take(twice).only(first | (tier < self._complete)) for tier, each in enumerate(advice)]
        return self._prior.fitted(scores, advice, truth)

    @cached_property
    def _prior(self) -> Combiner:
        """It reads only answers that were in when the learner was frozen, so every later refit is the same."""
        trained_on = np.isin(np.arange(len(self.known.positions)), self._trained_on)
        advice = [each.only(trained_on | (tier < self._complete)) for tier, each in enumerate(self.known.advice)]
        return Combiner.prior(advice, self.setting.questions.shape[1])

    def _chances(self, scores: Matrix, advice: Sequence[Advice]) -> Chances:
        return self.combiner.chances(scores, advice, self.always_listed)

    def _scores(self, items: Items) -> Matrix:
        scorer, held_out = self._fitted
        scores = scorer.scores(items.features, items.advice[: self._complete])
        trained_on = self.known.positions[self._trained_on]
        _, rows, examples = np.intersect1d(items.positions, trained_on, return_indices=True)
        scores[rows] = held_out[examples]
        return scores

    def _visible(self, items: Items) -> list[Advice]:
        """A later source's answer counts only where it was consulted: elsewhere it comes after the learner's."""
        consulted = np.isin(items.positions, self.training.consulted)
        return [each if tier < self.setting.earlier else each.only(consulted) for tier, each in enumerate(items.advice)]
