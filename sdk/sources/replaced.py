"""Noticing that the model behind a function was replaced, which a digest of the function's code cannot see.

A few items that the source has answered are put to it again. If it now answers otherwise, its version gains a suffix,
and so its stored answers are set aside as after any other change.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from time import monotonic
from typing import TypeAlias

import orjson
from attrs import evolve

from ..core.definition import Definition, Value
from ..core.digest import digest
from ..core.engine import Engine
from ..core.errors import InputError, SourceError
from ..core.learning import with_learner_bound
from ..core.media import Media
from ..core.records import Item, StoredAnswers
from ..core.source import Outcomes, Source, Task, visible
from .function import Function
from .jury import Jury

Ask: TypeAlias = Callable[[Sequence[Item], Task], Outcomes]
"""Has a source answer one batch, and waits for that."""
_ScoredLabel: TypeAlias = tuple[Value | None, float]
"""A label and its confidence."""

STEP, FEW_ITEMS, MOST_ITEMS = 8, 32, 256
FEW_SECONDS, MOST_SECONDS = 1.0, 10.0
"""The few items suffice while none differs. A slow source is asked fewer."""
FALSE_ALARM = 0.005
"""How often a source that answers at random, but is unchanged, may be taken for another."""
ROUNDING = 1e-3
"""Batch sizes and hardware can move a confidence this much."""
_INVALID: _ScoredLabel = (None, -1.0)


def with_stored_suffixes(definition: Definition, stored: Definition | None) -> Definition:
    """Give each source whose code is unchanged the version that it was stored with."""
    tiers = {}
    for schema, chain in definition.tiers.items():
        earlier = stored.tiers.get(schema, ()) if stored else ()
        versions = {(tier.name, tier.code_version): tier.version for tier in earlier}
        tiers[schema] = with_learner_bound(
            [evolve(t, version=versions.get((t.name, t.version), t.version)) for t in chain]
        )
    return evolve(definition, tiers=tiers)


def with_replaced_models(
    engine: Engine,
    definition: Definition,
    sources: Iterable[Source],
    media: Media,
    asking: Callable[[Source], AbstractContextManager[Ask]],
) -> Definition:
    """The definition, with a new version for each stored source that no longer gives its stored answers."""
    free = {source.name: source for source in sources if is_free_and_unversioned(source)}
    stored, tiers = engine.definition() if free else None, dict(definition.tiers)
    for schema, chain in stored.tiers.items() if stored else ():
        for index, tier in enumerate(chain):
            if tier.name not in free or tier not in definition.tiers.get(schema, ()):
                continue
            task = Task(schema=definition.schema(schema), fields=definition.fields, media=media, first=False)
            source, answers = free[tier.name], engine.stored_answers(schema, index, MOST_ITEMS)
            with asking(source) as ask:
                fresh = _changed_replies(partial(_replies, ask, source.pace.batch_size, task), task, answers)
            if fresh:
                renewed = evolve(tier, version=f"{tier.code_version}+{digest(tier.version, fresh)[:8]}")
                tiers[schema] = with_learner_bound([renewed if other == tier else other for other in tiers[schema]])
    return evolve(definition, tiers=tiers)


def is_free_and_unversioned(source: Source) -> bool:
    """An async function is taken to call a paid service, unless its price is stated as 0."""
    if isinstance(source, Jury):
        return all(map(is_free_and_unversioned, source.sources))
    if not isinstance(source, Function) or source.version is not None:
        return False
    return not source.pace.waits if source.usd_per_item is None else source.usd_per_item == 0


def _changed_replies(
    replies: Callable[[Sequence[Item]], Iterable[_ScoredLabel | None]], task: Task, stored: StoredAnswers
) -> list[_ScoredLabel | None]:
    """The source's fresh replies if they show a change, and otherwise nothing.

    A source may answer at random. Of a stored reply and two fresh ones, the stored one is then the odd one out only one
    time in three.
    """
    rows = zip(stored.ids, stored.rows, strict=True)
    items = [] if stored.usd else [visible(item_id, orjson.loads(row), task.fields) for item_id, row in rows]
    old: list[_ScoredLabel | None] = list(zip(stored.values, stored.confidences, strict=True))
    first, second, started = list[_ScoredLabel | None](), list[_ScoredLabel | None](), monotonic()
    for end in range(STEP, len(items) + STEP, STEP):
        first += replies(items[end - STEP : end])
        seconds = monotonic() - started
        if not any(map(_differ, old, first)):
            if end >= FEW_ITEMS or seconds > FEW_SECONDS:
                return []
            continue
        second += replies(items[len(second) : end])
        unsteady = sum(map(_differ, first, second))
        changed = sum(_differ(a, b) and _differ(a, c) and not _differ(b, c) for a, b, c in zip(old, first, second))  # noqa: B905
        if _chance_of_so_many(changed, changed + unsteady) <= FALSE_ALARM:
            return first
        if unsteady > max(2, changed) or seconds > MOST_SECONDS:
            return []
    return []


def _replies(ask: Ask, size: int, task: Task, items: Sequence[Item]) -> Iterator[_ScoredLabel | None]:
    """None for a call that failed, which shows nothing."""
    for batch in (items[start : start + size] for start in range(0, len(items), size)):
        try:
            outcomes = ask(batch, task)
        except (InputError, SourceError) as error:
            yield from [_INVALID if isinstance(error, InputError) else None] * len(batch)
            continue
        for index, reply in enumerate(zip(outcomes.values, outcomes.confidences, strict=True)):
            yield None if index in outcomes.failures else reply


def _differ(a: _ScoredLabel | None, b: _ScoredLabel | None) -> bool:
    return a is not None and b is not None and not _is_close(a, b)


def _is_close(a: object, b: object) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_is_close(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_is_close, a, b))
    if isinstance(a, int | float) and isinstance(b, int | float) and float in (type(a), type(b)):
        return math.isclose(a, b, rel_tol=ROUNDING, abs_tol=ROUNDING)
    return a == b


def _chance_of_so_many(hits: int, trials: int) -> float:
    """Of at least this many hits, at one in three."""
    return sum(math.comb(trials, k) * (1 / 3) ** k * (2 / 3) ** (trials - k) for k in range(hits, trials + 1))
