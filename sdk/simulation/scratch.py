"""Putting items to sources outside any study, so that nothing is stored and no look is spent."""

from collections.abc import Sequence
from contextlib import closing, suppress

import numpy as np
import orjson
from attrs import evolve, frozen

from ..cascade import Cascade, fulfil
from ..core.definition import Budgets, Definition, Schema, Tier, Value
from ..core.engine import Engine
from ..core.errors import InputError, SourceError
from ..core.media import Media
from ..core.records import DevSet, ItemBatch, Predictions
from ..core.source import Progress
from ..engine import LocalEngine
from ..planning.predicted import Predicted, PredictionBlock
from ..planning.ranking import ABSTAINED
from ..planning.value_table import numbered
from .replay import Replay

LEAST_LABELS = 10


@frozen
class Scratch:
    """A study's means of calling sources."""

    definition: Definition
    media: Media
    progress: Progress | None = None
    cache: Engine | None = None
    """A stored study, whose replies are not paid for again."""

    def ask(self, cascade: Cascade, schema: Schema, tiers: Sequence[Tier], items: ItemBatch) -> list[Predictions]:
        """Each tier's answer to every item."""
        if not tiers:
            return []
        stored = self.cache.definition() if self.cache else None
        definition = Definition(
            schemas=(schema,),
            tiers={schema.name: tuple(tiers)},
            fields=self.definition.fields,
            budgets=Budgets(model_usd=self.definition.budgets.model_usd),
            seed=0,
            duplicates=self.definition.following(stored).duplicates or "separate",
        )
        size = len(items.ids)
        with closing(_Borrowing(self.cache)) as engine:
            engine.define(definition)
            engine.add_items([items])
            report = fulfil(
                engine,
                cascade,
                definition,
                media=self.media,
                pilot=size,
                progress=self.progress,
                schemas=self.definition.schemas,
            )
            # The evidence carries the probabilities that a contract ranks by, so it must know of those contracts.
            ranking = tuple(c for c in self.definition.contracts_on(schema.name) if c.ranked_labels(schema))
            if ranking:
                engine.define(evolve(definition, contracts=ranking))
            facts = engine.evidence(reveal=False).schemas[schema.name]
        if any(len(tier.codes) < size for tier in facts.predictions):
            raise SourceError(f"some items got no answer, so there is no result:\n{report}")
        return [
            Predictions(
                schema=schema.name,
                source=given.source,
                version=given.version,
                positions=list(given.positions),
                values=facts.labels_of(given),
                confidences=list(given.confidences),
                usd=given.usd,
                probabilities=given.probabilities,
            )
            for given in facts.predictions
        ]


class _Borrowing(LocalEngine):
    def __init__(self, lender: Engine | None) -> None:
        super().__init__(":memory:")
        self._lender = lender

    def replies(self, keys: Sequence[str]) -> dict[str, str]:
        return (self._lender.replies(keys) if self._lender else {}) | super().replies(keys)


def usable_labels(schema: Schema, dev: DevSet, examples: set[str]) -> dict[int, Value]:
    """By index: those that are still valid, and whose items no prompt shows as examples."""
    labels = {}
    for index, (row, label) in enumerate(zip(dev.rows, dev.labels, strict=True)):
        if not any(isinstance(value, str) and value in examples for value in orjson.loads(row).values()):
            with suppress(InputError):
                labels[index] = schema.parse(label)
    return labels


def replay_of(schema: Schema, answers: Sequence[Predictions], truth: Sequence[Value]) -> Replay:
    """Answers that cannot be compared with the truth count as wrong."""
    predicted = Predicted.of(schema, len(truth), [[PredictionBlock.of(tier)] for tier in answers])
    (codes, labels), losses = numbered(truth), []
    for tier in predicted.tiers:
        pairs, which = np.unique(np.c_[tier.label, codes], axis=0, return_inverse=True)
        each = [None if a == ABSTAINED else schema.loss(predicted.values[a], labels[b]) for a, b in pairs.tolist()]
        losses.append(np.nan_to_num(np.array(each, float), nan=1.0)[which.ravel()])
    shares = {tier: each.probabilities for tier, each in enumerate(answers) if each.probabilities}
    return Replay(predicted.tiers, np.array(losses), predicted.prices, truth, predicted.values, shares)
