"""Several sources that vote."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from attrs import evolve, field, frozen

from ..core.chat import CallFailedError
from ..core.definition import FieldKind, Schema, Tier
from ..core.digest import digest
from ..core.pieces import pieces
from ..core.records import Item
from ..core.source import Outcomes, Pace, Prediction, Source, Task, visible
from .base import Named
from .function import as_source
from .llm.sender import all_of
from .votes import agreement


def _members(given: Iterable[Any]) -> tuple[Source, ...]:
    return tuple(map(as_source, given))


@frozen(eq=False)
class Jury(Named):
    """Asks all its sources, and gives the answer that agrees most with theirs. That agreement is its confidence.

    A source that abstains agrees with none. If one fails, the item fails.
    """

    kind: ClassVar[str] = "jury"

    sources: tuple[Source, ...] = field(converter=_members)

    def __attrs_post_init__(self) -> None:
        self._insist(len(self.sources) >= 2, "a jury needs at least two sources")
        name, count = Counter([self.name, *(source.name for source in self.sources)]).most_common(1)[0]
        self._insist(count == 1, f"the name {name!r} is used twice")
        if any(getattr(source, "batch", False) for source in self.sources):
            priced = any(getattr(source, "usd_per_item", 0) for source in self.sources)
            self._insist(not priced, "a member with usd_per_item would be paid twice beside one with batch")

    @property
    def pace(self) -> Pace:
        paces = [source.pace for source in self.sources]
        price = sum(pace.usd_per_item for pace in paces)
        sizes = [pace.batch_size for pace in paces]
        batch = min(max(sizes), 16 * min(sizes))  # little is lost if the run ends within a batch
        if all(not pace.waits and pace.concurrency == 1 for pace in paces):
            return Pace(batch, usd_per_item=price)
        return Pace(batch, max(pace.concurrency for pace in paces), True, price, chats=True)

    def tier(self, schema: Schema, fields: Mapping[str, FieldKind]) -> Tier | None:
        tiers = [tier for source in self.sources if (tier := source.tier(schema, fields))]
        if not self._answers(schema, len(tiers) == len(self.sources)):
            return None
        stamps = [tier.stamp for tier in tiers]
        return self._tier(
            schema,
            [tier.version for tier in tiers],
            stamp=digest(stamps) if any(stamps) else None,
            examples=tuple(text for tier in tiers for text in tier.examples),
            details={tier.name: f"{tier.details.get('model', tier.kind)} {tier.version}" for tier in tiers},
        )

    def predict(self, items: Sequence[Item], task: Task) -> Outcomes | Awaitable[Outcomes]:
        if task.chat:
            return self._predict_together(items, task)
        answers: list[Any] = [[s.predict(batch, task) for batch in self._batches(s, items, task)] for s in self.sources]
        return _verdicts([Outcomes.join(parts) for parts in answers], task.schema)

    async def _predict_together(self, items: Sequence[Item], task: Task) -> Outcomes:
        async def ask(source: Source) -> Outcomes:
            return Outcomes.join(
                await all_of(_ask(source, batch, task) for batch in self._batches(source, items, task))
            )

        return _verdicts(await all_of(map(ask, self.sources)), task.schema)

    def _batches(self, source: Source, items: Sequence[Item], task: Task) -> list[Sequence[Item]]:
        """A jury with a recorded member is handed whole rows, which its other members must not see."""
        if self.name not in task.memory:
            tiers = [member.tier(task.schema, task.fields) for member in self.sources]
            task.memory[self.name] = {tier.name for tier in tiers if tier and tier.stamp}
        if source.name not in task.memory[self.name]:
            items = [visible(item.id, item, task.fields) for item in items]
        size = source.pace.batch_size
        return list(pieces(items, size))


async def _ask(source: Source, items: Sequence[Item], task: Task) -> Outcomes:
    pace = source.pace
    slots = task.memory.setdefault(f"{source.name} slots", asyncio.Semaphore(2**30 if pace.chats else pace.concurrency))
    async with slots:
        pending = source.predict(items, task) if pace.waits else await asyncio.to_thread(source.predict, items, task)
        return pending if isinstance(pending, Outcomes) else await pending


def _verdicts(answers: Sequence[Outcomes], schema: Schema) -> Outcomes:
    def verdict(index: int) -> Prediction | Exception:
        if failures := [one.failures[index] for one in answers if index in one.failures]:
            failure = min(failures, key=lambda failure: failure.kind != "queued")
            return CallFailedError(failure.cause, failure.kind)
        votes = [
            Prediction(one.values[index], one.confidences[index], note=one.notes[index], usd=one.costs[index])
            for one in answers
        ]
        return agreement(votes, schema)

    outcomes = Outcomes.of(map(verdict, range(len(answers[0].values))))
    return evolve(outcomes, unlogged_usd=sum(one.unlogged_usd for one in answers))
