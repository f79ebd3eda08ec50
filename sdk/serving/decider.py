"""`Study.decide`: store some items, call the tiers that they reach, and return their labels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Condition
from warnings import warn

import orjson
from attrs import evolve

from ..cascade import Cascade
from ..cascade.direct import DirectCalls
from ..core.codec import to_data
from ..core.definition import Definition
from ..core.engine import Engine
from ..core.errors import ConflictError, UnfinishedRunWarning
from ..core.media import Media
from ..core.records import Decisions, Item, ItemBatch, ItemWork, Label, Predictions, WorkPage
from ..core.source import Outcomes
from ..sources import Recorded

BATCH = 1000
"""Items go to the engine this many at a time."""
BATCH_CHARACTERS = 2**21


class Decider:
    def __init__(
        self, engine: Engine, cascade: Cascade, definition: Definition, media: Media, run: Callable[[], object]
    ) -> None:
        self.cascade, self.definition, self.media = cascade, definition, media
        self._engine, self._run = engine, run
        self._calls = DirectCalls(cascade, definition, media)
        self._versions = definition.source_versions
        self._columns = [
            (schema, index)
            for schema, tiers in definition.tiers.items()
            for index in range(len(tiers))
            if isinstance(source := self._calls.source(schema, index), Recorded) and not (source.file or source.cost)
        ]
        """The tiers that only read an item's own columns. Their answers cost nothing, and go along with the items."""
        reached = {name: schema.reached for name, schema in engine.status().schemas.items()}
        self._untried = {(s, t) for s, t in self._columns if not reached[s].get(definition.tiers[s][t].name)}
        self._under_way: set[str] = set()
        self._finished = Condition()

    def decide(self, batches: Iterable[ItemBatch]) -> list[Label]:
        labels: list[Label] = []
        for batch in (piece for whole in list(batches) for piece in whole.pieces(BATCH_CHARACTERS, BATCH)):
            with self._alone_with(batch.ids):
                labels += _in_order(self._decide(batch))
        return labels

    def close(self) -> None:
        self._calls.close()

    def _decide(self, batch: ItemBatch) -> Decisions:
        offered = [self._read_columns(schema, tier, batch) for schema, tier in self._columns]
        decisions = self._engine.decide(batch, self._versions, offered)
        if decisions.needs_run:
            self._run()
            decisions = self._engine.decide(batch, self._versions, offered)
        tried: set[tuple[str, int, int]] = set()
        while work := [own for each in decisions.work if (own := _without(each, tried)).rows]:
            for each in work:
                self._call(each, decisions)
                tried.update((each.schema, each.tier, row) for row in each.rows)
            decisions = self._engine.decide(batch, self._versions, offered)
        return decisions

    def _call(self, work: ItemWork, decisions: Decisions) -> None:
        page = decisions.page
        columns = ([column[row] for row in work.rows] for column in (page.positions, page.ids, page.rows))
        if causes := self._calls.answer(self._engine, work.schema, work.tier, WorkPage(*columns)):  # type: ignore[arg-type]
            source = self.definition.tiers[work.schema][work.tier].name
            left = "They are stored and pending; decide them again, or run the study."
            warn(f"Source {source!r} left items unanswered: {causes[0]}. {left}", UnfinishedRunWarning, stacklevel=5)

    def _read_columns(self, schema: str, index: int, batch: ItemBatch) -> Predictions:
        items = [Item(item_id, orjson.loads(row)) for item_id, row in zip(batch.ids, batch.rows, strict=True)]
        task = self._calls.task(schema, first=(schema, index) in self._untried)
        outcomes = self._calls.source(schema, index).predict(items, task)
        assert isinstance(outcomes, Outcomes)
        self._untried.discard((schema, index))
        tier = self.definition.tiers[schema][index]
        return outcomes.predictions(schema, tier.name, tier.version, list(range(len(items))))

    @contextmanager
    def _alone_with(self, ids: Sequence[str]) -> Iterator[None]:
        """A repeat that arrives while its first is under way waits for that, and pays for no second call."""
        with self._finished:
            self._finished.wait_for(lambda: self._under_way.isdisjoint(ids))
            self._under_way.update(ids)
        try:
            yield
        finally:
            with self._finished:
                self._under_way.difference_update(ids)
                self._finished.notify_all()


def adopt(engine: Engine, definition: Definition, is_remote: bool) -> None:
    """Store a definition that is not the stored one, if a call of `decide` may."""
    stored = engine.definition()
    if stored and (is_remote or not _may_adopt(stored, definition)):
        raise ConflictError("the stored study has another definition; run the study to take this one")
    engine.define(definition)


def _may_adopt(stored: Definition, given: Definition) -> bool:
    """Whether only the sources differ, and every label stays."""
    keeps_labels = bool(given.contracts) and all(contract.pins_labels for contract in given.contracts)
    return keeps_labels and to_data(evolve(given.following(stored), tiers=stored.tiers)) == to_data(stored)


def _without(work: ItemWork, tried: set[tuple[str, int, int]]) -> ItemWork:
    return ItemWork(work.schema, work.tier, [row for row in work.rows if (work.schema, work.tier, row) not in tried])


def _in_order(decisions: Decisions) -> list[Label]:
    labels, schemas = list(decisions.page.labels_of()), len(decisions.page.labels)
    return [label for row in decisions.rows for label in labels[row * schemas : (row + 1) * schemas]]
