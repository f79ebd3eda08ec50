"""A learner at work on one schema: it turns a study's records into arrays, and the model's answers back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
from attrs import evolve

from ..core.arrays import Bools, Ints
from ..core.definition import FieldKind, Schema
from ..core.learning import Goal, Training
from ..core.media import Media
from ..core.pieces import pieces
from ..core.records import Item, Predictions
from ..core.source import Outcomes, Progress, Step
from ..learning.combiner import Chances
from ..learning.features import Features, FeatureSpace, content_keys
from ..learning.inputs import NO_ANSWER, Advice, Inputs, Questions
from ..learning.trained import Items, Setting, Trained
from ..schemas import Labelled, MultiChoice, plain
from ..stats.exact import is_wrong
from .learner import Learner
from .reading import FieldLayout

PAGE = 5_000

Fetch = Callable[[Sequence[int]], list[Item]]
"""Gives the items at some positions."""


class Trainee:
    """Its features are fitted on the pool, once. They hold no label, so every refit uses them again."""

    def __init__(
        self,
        learner: Learner,
        schema: Schema,
        fields: Mapping[str, FieldKind],
        media: Media,
        pool: Sequence[int],
        fetch: Fetch,
        progress: Progress | None = None,
    ) -> None:
        family = plain(schema)
        assert isinstance(family, Labelled)
        self.learner, self.family, self.pool = learner, family, list(pool)
        self.questions = questions_of(family)
        pages = map(fetch, in_pages(pool))
        first = next(pages)
        self.reader = learner.reader(FieldLayout.of(learner.read_fields(fields), first), media)
        inputs = self._read(chain([first], pages), len(pool), progress)
        self.space = FeatureSpace.fit(inputs)
        self._pooled = self._items(pool, inputs)
        described = self.reader.describe(family)
        self._descriptions = None if described is None else self.space.transform(described)

    def read(self, positions: Sequence[int], items: Sequence[Item], advance: Callable[[int], None]) -> Items:
        return self._items(positions, self.reader.read(items, advance))

    def pooled(self, positions: Sequence[int]) -> Items | None:
        """These items without reading them again, if the pool holds them all."""
        return self._pooled.at(positions) if np.isin(positions, self._pooled.positions).all() else None

    def pool_with(self, positions: Iterable[int], fetch: Fetch) -> Items:
        """The pool, and these items."""
        others = sorted(set(positions).difference(self.pool))
        if not others:
            return self._pooled
        pooled, more = self._pooled, self._items(others, self._read(map(fetch, in_pages(others)), len(others), None))
        return Items(
            positions=np.r_[pooled.positions, more.positions],
            features=Features.join([pooled.features, more.features]),
            keys=np.r_[pooled.keys, more.keys],
        )

    def train(self, training: Training, known: Items, earlier: int) -> Trained:
        """`known` has the other sources' answers, of which the first `earlier` come before the learner."""
        right = self._right(training.goal)
        setting = Setting(questions=self.questions, earlier=earlier, descriptions=self._descriptions, right=right)
        return Trained(setting, training, known)

    def advised(self, items: Items, answers: Sequence[Predictions]) -> Items:
        """The items with each other source's answers to them."""
        return evolve(items, advice=[advice_of(self.questions, items.positions, [given]) for given in answers])

    def outcomes(self, trained: Trained, items: Items) -> Outcomes:
        if trained.is_blank:
            count = len(items.positions)
            return Outcomes([None] * count, [0.0] * count, notes=["it has no label to learn from"] * count)
        return outcomes_of(self.questions, trained.answer(items), trained.setting.right)

    def _read(self, pages: Iterable[list[Item]], total: int, progress: Progress | None) -> Inputs:
        parts, done = [], 0

        def advance(count: int) -> None:
            if progress:
                progress(Step(f"{self.learner.name}: reading the items", done + count, total))

        for page in pages:
            parts.append(self.reader.read(page, advance))
            advance(len(page))
            done += len(page)
        return Inputs.join(parts)

    def _items(self, positions: Sequence[int], inputs: Inputs) -> Items:
        features, keys = self.space.transform(inputs), content_keys(inputs)
        return Items(positions=np.array(positions, np.int64), features=features, keys=keys)

    def _right(self, goal: Goal | None) -> Bools | None:
        labels = self.family.classes
        if not (goal and goal.tolerance and labels):
            return None
        return ~is_wrong(np.array([[self.family.loss(a, b) for b in labels] for a in labels]), goal.tolerance)


def questions_of(family: Labelled) -> Questions:
    return Questions(tuple(family.labels), isinstance(family, MultiChoice))


def advice_of(questions: Questions, positions: Ints, answers: Iterable[Predictions]) -> Advice:
    """What one source says of the items at these positions."""
    count, (asked, options) = len(positions), questions.shape
    picks, confidence, shares = np.full((count, asked), NO_ANSWER), np.zeros(count), None
    codes = {label: code for code, label in enumerate(questions.labels)}
    for given in answers:
        _, rows, taken = np.intersect1d(positions, np.array(given.positions, np.int64), return_indices=True)
        picks[rows] = questions.encode(given.values)[taken]
        confidence[rows] = np.array(given.confidences)[taken]
        if given.probabilities and any(given.probabilities) and not questions.several:
            shares = np.zeros((count, options), np.float32) if shares is None else shares
            for row, index in zip(rows.tolist(), taken.tolist(), strict=True):
                if stated := given.probabilities[index]:
                    shares[row, [codes[label] for label in stated]] = list(stated.values())
    return Advice(picks, confidence, shares)


def outcomes_of(questions: Questions, chances: Chances, right: Bools | None = None) -> Outcomes:
    """For one of N, with the probabilities of the likeliest labels."""
    options, confidence = chances.best(right)
    outcomes = Outcomes(questions.decode(options), confidence.tolist())
    outcomes.probabilities = [None] * len(options)
    if not questions.several:
        named = np.array(questions.labels, object)[chances.options[:, 0]].tolist()
        shares = chances.probabilities[:, 0].round(6).tolist()
        outcomes.probabilities = [dict(zip(*row, strict=True)) for row in zip(named, shares, strict=True)]
    outcomes.notes, outcomes.costs = [None] * len(options), [0.0] * len(options)
    return outcomes


def in_pages(positions: Sequence[int]) -> Iterator[Sequence[int]]:
    return pieces(positions, PAGE)
