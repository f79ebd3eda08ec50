"""A tier's account in a run: the money left, finished work on its way to the engine, and the items that failed."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf
from time import time
from typing import Literal, TypeVar

from attrs import define

from ..core.definition import Definition
from ..core.digest import digest
from ..core.engine import Engine
from ..core.records import Call, Predictions, Results
from ..core.source import Failure, Outcomes, Prediction, abstain
from .feed import WorkBatch
from .report import SourceReport

T = TypeVar("T")

FLUSH_SECONDS = 0.4
"""Finished work is stored this often."""


class OverBudgetError(Exception):
    """The next call could take the study past `budgets.model_usd`."""


def usd_left(engine: Engine, budget: float, reserved: float) -> float:
    """The dollars of a budget that are neither spent nor reserved for batches."""
    return budget - engine.status().model_usd - reserved + 1e-9  # a sum of prices may round up


@define
class FailedItem:
    """An item that has failed in this run, and has no answer yet."""

    item_id: str
    failure: Failure
    """The latest."""
    first_at: float
    """When its first failure was counted, which is just after it happened."""
    times: int = 0


class TierAccount:
    """One tier's work on one schema. One thread may add to it while another calls `flush`."""

    def __init__(self, engine: Engine, definition: Definition, schema: str, tier: int, report: SourceReport) -> None:
        self.engine = engine
        self.schema = schema
        self.tier = definition.tiers[schema][tier]
        self.report = report
        self.usd_left = inf
        """Dollars neither spent nor set aside for calls under way."""
        self.overdrawn = False
        """Whether a source that tells its cost only afterwards has gone past the budget."""
        self.retrying = False
        """Whether the answers are for items that were given up, and replace their abstentions."""
        self.answered = 0
        self.queued = 0
        self.failed: dict[int, FailedItem] = {}
        """By position."""
        self.recovered = 0
        """The failures of items that were then answered."""
        self.good_position: int | None = None
        """An item that got a label in this run."""
        self.last_success: dict[str, float] = {}
        """For each server that was called, when its latest successful call began."""
        self.unstored_replies: dict[str, str] = {}
        """Replies that the engine's cache does not have yet, by key."""
        self.answered_others = False
        """Whether answers to other schemas were stored too."""
        self._versions = {
            name: other.version
            for name, tiers in definition.tiers.items()
            for other in tiers
            if other.name == self.tier.name
        }
        self._answers: deque[tuple[WorkBatch, Outcomes]] = deque()
        self._calls: deque[Call] = deque()
        self._withheld: list[Outcomes] | None = None

    def affordable(self, count: int, price: float) -> int:
        """How many of these items the budget allows."""
        if not price or count * price <= self.usd_left:
            return count
        return max(0, int(self.usd_left / price))

    def log(self, call: Call) -> None:
        self.usd_left -= call.usd
        if call.reply is not None:
            self.unstored_replies[call.key] = call.reply
        self._calls.append(call)

    def add(self, batch: WorkBatch, outcomes: Outcomes, started: float) -> None:
        if outcomes.unlogged_usd:
            key = digest(self.schema, self.tier.name, self.tier.version, batch.positions)
            usd = outcomes.unlogged_usd
            self.log(Call(source=self.tier.name, key=key, at=started, seconds=time() - started, usd=usd))
            self.overdrawn = self.usd_left < 0
        if self._withheld is None:
            self._answers.append((batch, outcomes))
        else:
            self._withheld.append(outcomes)

    @contextmanager
    def withholding(self) -> Iterator[list[Outcomes]]:
        """Collect answers in a list instead of storing them. What they cost is still logged."""
        self._withheld = []
        try:
            yield self._withheld
        finally:
            self._withheld = None

    def flush(self) -> None:
        """Store what has arrived, in one transaction."""
        answers = _drain(self._answers)
        calls = _drain(self._calls)  # second, so that no answer is stored unpaid
        try:
            predictions = self._predictions(answers)
            if predictions or calls:
                self.engine.record(Results(predictions=predictions, calls=calls, retried=self.retrying))
        except KeyboardInterrupt:
            self._answers.extend(answers)
            self._calls.extend(calls)
            raise
        for call in calls:
            self.report.usd += call.usd
            self.unstored_replies.pop(call.key, None)
        for batch, outcomes in answers:
            self._count(batch, outcomes)

    def give_up(self, positions: Sequence[int]) -> None:
        """Store abstentions for these failed items, marked so that they can be asked again."""
        marks: dict[Literal["rejected", "failed"], list[int]] = defaultdict(list)
        for position in positions:
            marks["rejected" if self.failed[position].failure.kind == "rejected" else "failed"].append(position)
        for mark, marked in marks.items():
            outcomes = Outcomes.of(abstain(self.failed[position].failure.cause[:400]) for position in marked)
            self.engine.record(Results(predictions=[self._columns(self.schema, marked, outcomes)], given_up=mark))
        self.count_given_up(positions)

    def count_given_up(self, positions: Sequence[int]) -> None:
        for position in positions:
            failed = self.failed.pop(position)
            self.report.tally(self.report.abstentions, failed.failure.cause, failed.item_id)
        self.answered += len(positions)
        self.report.answered += len(positions)
        self.report.given_up += len(positions)

    def _predictions(self, answers: Sequence[tuple[WorkBatch, Outcomes]]) -> list[Predictions]:
        positions = [position for batch, _ in answers for position in batch.positions]
        joined = Outcomes.join(outcomes for _, outcomes in answers)
        others: defaultdict[str, dict[int, Prediction]] = defaultdict(dict)
        for index, schema, prediction in joined.other_schemas:
            if schema in self._versions:
                others[schema][positions[index]] = prediction
                self.answered_others = True
        if joined.failures:
            kept = [index for index in range(len(positions)) if index not in joined.failures]
            positions = [positions[index] for index in kept]
            joined = joined.take(kept)
        own = [self._columns(self.schema, positions, joined)] if positions else []
        return own + [self._columns(name, list(given), Outcomes.of(given.values())) for name, given in others.items()]

    def _columns(self, schema: str, positions: list[int], outcomes: Outcomes) -> Predictions:
        return outcomes.predictions(schema, self.tier.name, self._versions[schema], positions, sum(outcomes.costs))

    def _count(self, batch: WorkBatch, outcomes: Outcomes) -> None:
        answered = len(batch.positions) - len(outcomes.failures)
        self.answered += answered
        self.report.answered += answered
        if not (self.failed or None in outcomes.values or any(outcomes.notes)):
            self.good_position = batch.positions[-1]
            return
        for index, (position, item) in enumerate(zip(*batch, strict=True)):
            if failure := outcomes.failures.get(index):
                self._count_failure(position, item.id, failure)
                continue
            if earlier := self.failed.pop(position, None):
                self.recovered += earlier.times
            note = outcomes.notes[index]
            if outcomes.values[index] is None:
                self.report.tally(self.report.abstentions, note or "no reason given", item.id)
                continue
            self.good_position = position
            if note:
                self.report.tally(self.report.notes, note)

    def _count_failure(self, position: int, item_id: str, failure: Failure) -> None:
        if failure.kind == "queued":
            self.queued += 1
            self.failed.pop(position, None)
            return
        failed = self.failed.setdefault(position, FailedItem(item_id, failure, time()))
        failed.failure = failure
        failed.times += 1


def _drain(queue: deque[T]) -> list[T]:
    return [queue.popleft() for _ in range(len(queue))]
