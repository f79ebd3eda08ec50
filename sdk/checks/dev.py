"""Whether changed sources do significantly worse on the dev labels than the stored ones. It runs in a scratch study."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from attrs import frozen

from ..cascade import Cascade
from ..core.arrays import Bools, Floats, Ints
from ..core.codec import to_data
from ..core.definition import Definition, Schema, Tier, Value
from ..core.engine import Engine
from ..core.floors import Check
from ..core.records import DevSet, ItemBatch
from ..reports.sample import effective_size
from ..simulation.scratch import LEAST_LABELS, Scratch, usable_labels
from ..stats.exact import is_wrong
from ..stats.paired import POWER, items_to_see, paired_p_value, smallest_visible_loss
from .report import CheckReport

LEVEL = 0.05
"""The chance that sources which are no worse fail the check, for each schema."""
MOST_UNSEEN_LOSS = 0.1
"""A changed source does not pass on labels that could miss a larger rise in its error."""


@frozen
class Candidate:
    """The study as its file now describes it."""

    scratch: Scratch
    cascade: Cascade
    items: Iterable[ItemBatch]
    """The rows of its item files, which hold any newly recorded answers."""


def check_dev(engine: Engine, stored: Definition, candidate: Candidate) -> CheckReport:
    given = candidate.scratch.definition
    sets = {name: engine.dev(name) for name in given.tiers if name in stored.tiers}
    wanted = {item_id for dev in sets.values() for item_id in dev.ids}
    recorded = any(tier.stamp for chain in given.tiers.values() for tier in chain)
    batches = candidate.items if recorded else ()
    pairs = (pair for batch in batches for pair in zip(batch.ids, batch.rows, strict=True))
    rows, checks = {item_id: row for item_id, row in pairs if item_id in wanted}, list[Check]()
    for name in given.tiers:
        if name in sets:
            checks += _check_schema(candidate, given.schema(name), stored, sets[name], rows)
        else:
            checks.append(Check(name, "needs labels", "The stored study has no answers for it to compare with."))
    return CheckReport(engine.status().name, tuple(checks))


def _check_schema(
    candidate: Candidate, schema: Schema, stored: Definition, dev: DevSet, rows: Mapping[str, str]
) -> Iterator[Check]:
    given, old = candidate.scratch.definition, stored.tiers[schema.name]
    new = given.tiers[schema.name]
    same_task = to_data([schema, given.fields]) == to_data([stored.schema(schema.name), stored.fields])
    changed = [tier for tier in new if tier.stamp or tier not in old or not same_task]
    pairs = [(tier, _counterpart(tier, new, old)) for tier in changed]
    if old[-1].name not in [tier.name for tier in new] and (new[-1], old[-1]) not in pairs:
        pairs.append((new[-1], old[-1]))  # a cascade that lost its last word
    if not pairs:
        yield Check(schema.name, "passed", "No source has changed.")
        return
    labels = usable_labels(schema, dev, {text for tier in (*new, *old) for text in tier.examples})
    if len(labels) < LEAST_LABELS:
        text = f"A comparison needs {LEAST_LABELS} dev labels and has {len(labels)}. Run a pilot and answer it."
        yield Check(schema.name, "needs labels", text)
        return
    items = ItemBatch([dev.ids[i] for i in labels], [rows.get(dev.ids[i], dev.rows[i]) for i in labels])
    before = {name: [values[i] for i in labels] for name, values in dev.answers.items()}
    after = before | {
        tier.source: tier.values for tier in candidate.scratch.ask(candidate.cascade, schema, changed, items)
    }
    tolerance = given.tolerance(schema)
    weights = _pooled(np.array(dev.weights)[list(labels)], np.array(dev.draws)[list(labels)])
    for tier, earlier in pairs:
        if same_task and tier == earlier and after[tier.name] == before[tier.name]:  # recorded answers, read again
            yield Check(f"{schema.name}: {tier.name}", "passed", "Its recorded answers on dev have not changed.")
            continue
        now, then = (_wrong(schema, tolerance, a, labels.values()) for a in (after[tier.name], before[earlier.name]))
        yield _compare(f"{schema.name}: {tier.name}", earlier.name, now, then, weights, LEVEL / len(pairs))


def _pooled(weights: Floats, draws: Ints) -> Floats:
    """Each draw counts by its effective size, so that a pilot is not outweighed by the few labels before it."""
    return np.asarray(weights * np.bincount(draws, weights)[draws] / np.bincount(draws, weights**2)[draws])


def _counterpart(tier: Tier, new: Sequence[Tier], old: Sequence[Tier]) -> Tier:
    """The stored source of that name, or else the one in that place."""
    return next((each for each in old if each.name == tier.name), old[min(new.index(tier), len(old) - 1)])


def _wrong(schema: Schema, tolerance: float, answers: Iterable[Value | None], labels: Iterable[Value]) -> Bools:
    """An abstention is wrong."""
    losses = [None if a is None else schema.loss(a, b) for a, b in zip(answers, labels, strict=True)]
    return is_wrong(np.array(losses, float), tolerance)


def _compare(name: str, earlier: str, now: Bools, then: Bools, weights: Floats, level: float) -> Check:
    p = paired_p_value(now[now != then], weights[now != then])
    error, before, broken, mended = (np.average(x, weights=weights) for x in (now, then, now & ~then, then & ~now))
    text = (
        f"Its error is about {error:.1%}, against {before:.1%} for the stored {earlier}: of {len(now):,} dev "
        f"labels, {(now & ~then).sum():,} became wrong and {(then & ~now).sum():,} became right (p = {p:.2g})."
    )
    size, churn = effective_size(weights), 2 * float(min(broken, mended))
    visible = smallest_visible_loss(round(size), churn, level)
    seen = f"The smallest loss that these labels would show {POWER:.0%} of the time is {100 * (visible or 0):g} points."
    seen = seen if visible else "These labels are too few to show any loss reliably."
    if p <= level:
        return Check(name, "failed", f"{text} That is significantly worse. {seen}")
    if visible and visible <= MOST_UNSEEN_LOSS:
        return Check(name, "passed", f"{text} That is not significantly worse. {seen}")
    pilot = 50 * math.ceil((items_to_see(MOST_UNSEEN_LOSS, churn, level) + max(0, len(now) - size)) / 50)
    advice = (
        f"A pass needs {100 * MOST_UNSEEN_LOSS:g} points or less. With the stored sources, run a pilot of about "
        f"{pilot:,} items and answer it."
    )
    return Check(name, "needs labels", f"{text} {seen} {advice}")
