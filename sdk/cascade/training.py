"""A learner's part in a run: its fits between batches and, once it is frozen, its answers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import orjson

from ..core.cancellation import stop_if_cancelled
from ..core.definition import Definition
from ..core.engine import Engine
from ..core.errors import ConflictError, DefinitionError
from ..core.learning import Training, learner_index
from ..core.media import Media
from ..core.records import Item, Results, WorkPage
from ..core.source import Progress, Step, visible
from ..learning.next_step import next_step
from ..learning.trained import Items, Trained
from ..sources import Distilled, Learner
from ..sources.distilled import save_learner
from ..sources.trainee import PAGE, Trainee, in_pages
from .cascade import Cascade

_TRAINEES: WeakKeyDictionary[Engine, dict[str, tuple[object, Trainee]]] = WeakKeyDictionary()
"""Each open study's features by schema, so that a later run in this process need not read the items again."""


class Trainer:
    """`keep_alive` is called often, and raises if the run is to stop."""

    def __init__(
        self,
        engine: Engine,
        cascade: Cascade,
        definition: Definition,
        schema: str,
        media: Media,
        progress: Progress | None = None,
        keep_alive: Callable[[], None] = lambda: None,
    ) -> None:
        index = learner_index(definition.tiers.get(schema, ()))
        if index is None:
            raise DefinitionError(f"schema {schema!r} has no learner")
        self._index, self._tier = index, definition.tiers[schema][index]
        learner = cascade.source(self._tier.name)
        assert isinstance(learner, Learner)
        self._engine, self._learner, self._definition, self._schema = engine, learner, definition, schema
        self._media, self._progress, self._keep_alive = media, progress, keep_alive

    def prepare(self) -> None:
        """Read and embed the items, so that the first refit is quick and a missing model is noticed at once."""
        if (training := self._engine.training(self._schema)).pool:
            self.trainee(training)

    def refit(self) -> None:
        training = self._engine.training(self._schema)
        if not training.frozen:
            fit = next_step(self.trained(training))
            self._keep_alive()
            self._engine.record_fit(fit)

    def answer(self, total: int) -> int:
        """Answer the `total` items that the engine wants of the frozen learner, and count them."""
        training = self._engine.training(self._schema)
        if not training.frozen:
            return 0
        trained, after, done = self.trained(training), -1, 0

        def advance(count: int) -> None:
            self._report(Step(f"{self._tier.name}: {self._schema}", done + count, total))

        while (page := self._engine.work(self._schema, self._index, after, PAGE)).positions:
            self.answer_page(trained, page, advance)
            advance(len(page.positions))
            after, done = page.positions[-1], done + len(page.positions)
        return done

    def answer_page(
        self, trained: Trained, page: WorkPage, advance: Callable[[int], None] = lambda count: None
    ) -> None:
        """Store the answers of a fitted model to these items."""
        trainee = self.trainee(trained.training)
        items = trainee.pooled(page.positions) or trainee.read(page.positions, self._visible(page), advance)
        outcomes = trainee.outcomes(trained, self._advised(trainee, items))
        predictions = outcomes.predictions(self._schema, self._tier.name, self._tier.version, page.positions)
        self._engine.record(Results(predictions=[predictions]))

    def save(self, path: Path) -> Distilled:
        return save_learner(self._engine, *self.as_it_stands(), path)

    def as_it_stands(self) -> tuple[Trainee, Trained]:
        training = self._engine.training(self._schema)
        if not training.labelled:
            raise ConflictError("the learner has no labels to learn from yet; answer its first batch")
        return self.trainee(training), self.trained(training)

    def trained(self, training: Training) -> Trained:
        trainee = self.trainee(training)
        known = trainee.pool_with([*training.labelled, *training.consulted], self._fetch)
        return trainee.train(training, self._advised(trainee, known), self._index)

    def trainee(self, training: Training) -> Trainee:
        kept, key = _TRAINEES.setdefault(self._engine, {}), (self._tier.version, training.pool)
        if self._schema not in kept or kept[self._schema][0] != key:
            schema, fields = self._definition.schema(self._schema), self._definition.fields
            trainee = Trainee(self._learner, schema, fields, self._media, training.pool, self._fetch, self._report)
            kept[self._schema] = key, trainee
        return kept[self._schema][1]

    def _advised(self, trainee: Trainee, items: Items) -> Items:
        if len(self._definition.tiers[self._schema]) == 1:
            return items
        return trainee.advised(items, self._engine.advice(self._schema, items.positions.tolist()))

    def _fetch(self, positions: Sequence[int]) -> list[Item]:
        return [item for page in in_pages(positions) for item in self._visible(self._engine.items_at(page))]

    def _visible(self, page: WorkPage) -> list[Item]:
        fields = self._definition.fields
        return [visible(id, orjson.loads(row), fields) for id, row in zip(page.ids, page.rows, strict=True)]

    def _report(self, step: Step) -> None:
        stop_if_cancelled()
        self._keep_alive()
        if self._progress:
            self._progress(step)
