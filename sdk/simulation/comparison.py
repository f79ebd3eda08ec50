"""Candidate cascades, compared on the dev labels alone. It costs no look."""

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import evolve, frozen

from ..cascade import Cascade
from ..contracts import SelectiveRisk
from ..contracts.selective_risk.inputs import Dev, PlanningInputs, Target
from ..contracts.selective_risk.metrics import metrics_of
from ..contracts.selective_risk.planned.forecasts import preview
from ..contracts.selective_risk.record import risks_on
from ..core.arrays import Floats, Ints
from ..core.definition import Definition, Schema, insist
from ..core.engine import Engine
from ..core.errors import ConflictError, InputError
from ..core.learning import LEARNER, Goal
from ..core.records import ItemBatch, Predictions
from ..core.status import Range
from ..planning.random_keys import generator
from ..reports.sample import effective_size
from .learner import SimulatedLearner
from .replay import Replay
from .scratch import LEAST_LABELS, Scratch, replay_of, usable_labels

_STAND_INS = 2048
_AS_TRAINED = "Its learner is judged as trained on these labels alone. Further learning would save more."


@frozen(kw_only=True)
class Prospect:
    """What one candidate is likely to come to. It promises nothing."""

    name: str
    dev_errors: dict[str, int]
    """By source."""
    coverage: Range
    """The share of the items whose machine label would be accepted."""
    human_labels: Range
    """To finish the data set, dev included."""
    calls: dict[str, int]
    usd: Range
    """Model calls and human labels together."""
    note: str


@frozen
class CascadeComparison:
    dev_labels: int
    candidates: tuple[Prospect, ...]
    """Cheapest first."""

    def __str__(self) -> str:
        lines = [f"On {self.dev_labels:,} dev labels, cheapest first. In brackets: the span of four studies in five."]
        for each in self.candidates:
            share, usd = each.coverage, each.usd
            sources = (
                f"{name}: {wrong:,} wrong on dev, {each.calls[name]:,} calls" for name, wrong in each.dev_errors.items()
            )
            lines += [
                f"\n{each.name}",
                f"  Accepted {share.expected:.0%} ({share.low:.0%} to {share.high:.0%}), "
                f"{each.human_labels.expected:,.0f} human labels, "
                f"total ${usd.expected:,.2f} (${usd.low:,.2f} to ${usd.high:,.2f})",
                *(f"  {line}" for line in (*sources, each.note) if line),
            ]
        return "\n".join([*lines, "\nNo look was spent."])

    def __repr__(self) -> str:
        return str(self)


def compare(engine: Engine, scratch: Scratch, candidates: Mapping[str, Cascade], name: str | None) -> CascadeComparison:
    definition = scratch.definition
    schema = definition.schema(name)
    risks = risks_on(definition, schema)
    insist(risks, f"a comparison needs a selective_risk contract on schema {schema.name!r}, to say what counts as good")
    insist(candidates, "there is no candidate to compare")
    chains = {
        key: cascade.tiers(definition.schemas, definition.fields).get(schema.name)
        for key, cascade in candidates.items()
    }
    for key, chain in chains.items():
        insist(chain, f"no source of the candidate {key!r} answers schema {schema.name!r}")

    dev = engine.dev(schema.name)
    labels = usable_labels(schema, dev, {text for chain in chains.values() for t in chain or () for text in t.examples})
    if len(labels) < LEAST_LABELS:
        raise InputError(
            f"a comparison needs {LEAST_LABELS} dev labels and has {len(labels)}; run a pilot and answer it"
        )
    items = ItemBatch([dev.ids[i] for i in labels], [dev.rows[i] for i in labels])
    weights, status = np.array(dev.weights)[list(labels)], engine.status()
    if (weights == 1).any() and len(dev.ids) < status.items:
        raise ConflictError(
            "a learner has filled dev with the hardest items, so a forecast from dev would be far too dear. The status "
            "has this cascade's forecast. To compare others, run a pilot in a new study, or simulate on labelled items"
        )
    look = 1 + metrics_of(result).looks if (result := status.contracts.get(risks[0].id)) and result.metrics else 1

    answers: dict[int, Predictions] = {}
    prospects = []
    for key, cascade in candidates.items():
        sources = {id(cascade.source(tier.name)): tier for tier in chains[key] or ()}
        fixed = {source: tier for source, tier in sources.items() if tier.kind != LEARNER}
        if new := {source: tier for source, tier in fixed.items() if source not in answers}:
            answers |= zip(new, scratch.ask(cascade, schema, list(new.values()), items), strict=True)
        given, truth = [answers[source] for source in fixed], list(labels.values())
        if learner := SimulatedLearner.of(scratch, cascade, schema, list(sources.values()), items, truth, given):
            given = learner.held_out(Goal(error=risks[0].error, tolerance=risks[0].tolerance_for(schema)))
        replay = replay_of(schema, given, truth)
        inputs = _inputs(definition, schema, risks, replay, weights, status.items, look)
        prospect = _prospect(
            key, [t.name for t in sources.values()], evolve(inputs, learner=learner.tier if learner else None), replay
        )
        prospects.append(evolve(prospect, note=f"{_AS_TRAINED} {prospect.note}".strip()) if learner else prospect)
    return CascadeComparison(len(labels), tuple(sorted(prospects, key=lambda prospect: prospect.usd.expected)))


def singles(cascade: Cascade) -> dict[str, Cascade]:
    """A cascade, and each of its sources alone."""
    whole = {" > ".join(source.name for source in cascade.sources): cascade}
    return whole | {source.name: Cascade(source) for source in cascade.sources}


def _inputs(
    definition: Definition,
    schema: Schema,
    risks: Sequence[SelectiveRisk],
    replay: Replay,
    weights: Floats,
    items: int,
    look: int,
) -> PlanningInputs:
    """Dev stands in for the corpus too. It may lean to another model's doubts, which resampling by weight undoes."""
    corpus = generator(0, "stand-ins").permutation(_resample(weights, _STAND_INS))
    dev = _resample(weights, round(effective_size(weights)))
    budget, ties = definition.budgets.human_labels, (np.arange(_STAND_INS) + 0.5) / _STAND_INS
    return PlanningInputs(
        tiers=tuple(tier.take(corpus) for tier in replay.tiers),
        ties=ties,
        dev_keys=ties,
        dev=Dev(
            tiers=tuple(tier.take(dev) for tier in replay.tiers),
            loss=replay.loss[:, dev],
            probability=np.full(len(dev), len(dev) / items),
        ),
        dev_rounds=0,
        cohort_size=items,
        labelled=0,
        targets=tuple(Target.of(risk, schema) for risk in risks),
        classes=len(schema.classes),
        per_class=any(risk.per_class for risk in risks),
        floor=definition.confidence_floor(schema),
        prices=replay.prices,
        usd_per_label=definition.humans.usd_per_label,
        dev_fraction=None,
        budget_left=None if budget is None else max(budget - len(replay), 0),
        look=look,
        seed=0,
    )


def _resample(weights: Floats, size: int) -> Ints:
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(size) + 0.5) / size)


def _prospect(name: str, sources: Sequence[str], inputs: PlanningInputs, replay: Replay) -> Prospect:
    items, rest = inputs.cohort_size, max(inputs.cohort_size - len(replay), 1)
    seen = preview(inputs, rest)
    share = seen.forecast.accepted_share
    labels = Range(*(items * (1 - accepted) for accepted in (share.expected, share.high, share.low)))
    calls = [round(items - rest + rest * reached) for reached in seen.reached]
    usd = float(np.dot(calls, inputs.prices))
    wrong = inputs.targets[0].wrong(replay.loss).sum(1).tolist()
    return Prospect(
        name=name,
        dev_errors=dict(zip(sources, wrong, strict=True)),
        coverage=share,
        human_labels=labels,
        calls=dict(zip(sources, calls, strict=True)),
        usd=Range(*(usd + inputs.usd_per_label * count for count in (labels.expected, labels.low, labels.high))),
        note=seen.reason,
    )
