"""`budget_first`: what a number of labels would buy, as the planner's error model sees it from dev."""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve, frozen

from ...core.arrays import Ints
from ...core.blocks import Block, ReportTable
from ...core.codec import from_data, to_data
from ...core.digest import digest
from ...core.identity import terms_of
from ...core.status import ContractResult, Range
from ...core.words import percent, share_text
from ...planning.dev import add_uniform_dev, has_grown, working_dev
from ...planning.ranking import Placement
from ...planning.requests import RequestPlan
from ...planning.state import Mode, State
from ...stats.difference import SampleFit
from ...stats.survey import Survey
from ..base import ContractKind, Routing
from ..estimating.entries import Finding, Projected, history, setting_of
from ..estimating.outcomes import NumericEncoding
from ..estimating.wording import STALE, result_of
from ..selective_risk.cohort import Cohort, risks_of
from ..selective_risk.inputs import PlanningInputs, Target
from ..selective_risk.planned.forecasts import project
from .record import BudgetFirst

ERRORS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2)
LEAST_DEV, MOST_DEV = 20, 100
TOO_FEW = Finding(status="insufficient", detail=f"A projection needs {LEAST_DEV} dev labels.")


@frozen
class TargetProjection:
    error: float
    accepted_share: Range


@frozen(kw_only=True)
class BudgetMetrics:
    human_labels: int
    human_usd: float
    dev_labels: int
    targets: list[TargetProjection]
    widths: dict[str, float]


class BudgetKind(ContractKind[BudgetFirst]):
    def assess(
        self, state: State, requests: RequestPlan, contracts: Sequence[BudgetFirst], mode: Mode, routing: Routing
    ) -> Iterator[ContractResult]:
        may_decide = mode != "hold" and routing.is_final and state.corpus.live.any()
        for contract in contracts:
            yield _advance(state, requests, contract, routing.placement if may_decide else None)

    def blocks(self, result: ContractResult) -> Iterator[Block]:
        rows = []
        for target in from_data(result.metrics, BudgetMetrics).targets:
            share = target.accepted_share
            likely = f"{share_text(share.low)} to {share_text(share.high)}"
            rows.append((share_text(target.error), share_text(share.expected), likely))
        yield ReportTable(("Error target", "Share that could be certified", "Likely range"), rows)


def _claim(contract: BudgetFirst) -> str:
    budget = f"{contract.human_labels:,} human labels" if contract.human_labels else f"${contract.human_usd:,.2f}"
    return f"A projection of what {budget} would buy. It promises nothing."


def _advance(state: State, requests: RequestPlan, contract: BudgetFirst, delivered: Placement | None) -> ContractResult:
    """With `delivered` None it decides nothing."""
    budget, cohort = contract.labels(state.definition.humans), Cohort(state, requests, 0)
    if delivered is not None and not risks_of(state):  # otherwise their procedure draws dev
        size = min(MOST_DEV, budget // 5, int(state.corpus.live.sum()) // 5)
        add_uniform_dev(state, requests, max(LEAST_DEV, size), "procedure")
    dev, waiting = working_dev(state), cohort.dev_waiting()
    dev = dev[(state.people.given[dev] > 0) & ~state.people.tied[dev]]
    ever, current = history(state, contract)
    last = current.last(Projected)
    data = digest([state.values.human(position) for position in dev.tolist()], budget, int(state.corpus.live.sum()))
    before = last.labels if last else 0
    due = has_grown(len(dev) - before, before) or (not waiting and (last is None or last.data != data))
    if delivered is not None and len(dev) >= LEAST_DEV and due and (inputs := cohort.inputs()) is not None:
        finding = _project(state, contract, inputs, delivered, dev, budget)
        last = Projected(
            terms=terms_of(contract), setting=setting_of(state, contract), labels=len(dev), data=data, finding=finding
        )
        state.journal.append(last)
    if last:
        return result_of(contract, last.finding, _claim(contract), waiting)
    finding = STALE if ever else TOO_FEW
    if delivered is not None and not waiting and len(dev) < LEAST_DEV:
        finding = evolve(finding, advice="The corpus or the budget has too few left: add items, or raise the budget.")
    return result_of(contract, finding, _claim(contract), waiting, max(LEAST_DEV - len(dev), waiting))


def _project(
    state: State, contract: BudgetFirst, inputs: PlanningInputs, delivered: Placement, dev: Ints, budget: int
) -> Finding:
    left = max(0, budget - len(dev))
    target = Target(error=ERRORS[0], confidence=contract.confidence, tolerance=state.schema.default_tolerance)
    shares = project(evolve(inputs, targets=inputs.targets or (target,)), ERRORS, left)
    best = np.maximum.accumulate([[share.expected, share.low, share.high] for share in shares]).tolist()
    rows = [TargetProjection(error, Range(*share)) for error, share in zip(ERRORS, best, strict=True)]
    reach = ", ".join(f"{share[0]:.0%} at {percent(error)} error" for error, share in zip(ERRORS, best, strict=True))
    widths = _widths(state, delivered, dev, left, 1 - contract.confidence)
    detail = f"{budget:,} labels, {len(dev):,} of them dev, could certify about this share of the corpus: {reach}."
    if widths:
        detail += f" Spent on prevalences, they would give intervals at most about {max(widths.values()):.3f} wide."
    usd = budget * state.definition.humans.usd_per_label
    metrics = BudgetMetrics(human_labels=budget, human_usd=usd, dev_labels=len(dev), targets=rows, widths=widths)
    return Finding(status="met", detail=detail, metrics=to_data(metrics))


def _widths(state: State, delivered: Placement, dev: Ints, labels: int, alpha: float) -> dict[str, float]:
    """Each prevalence's expected width with this many more labels, drawn as `ppi` would draw them."""
    outcomes, live = NumericEncoding(state.schema, mean=False), np.flatnonzero(state.corpus.live)
    dev = dev[state.corpus.live[dev]]
    if not outcomes.names or not len(dev):
        return {}
    machine = outcomes.of_machine(state, delivered).take(live)
    survey, index = Survey(machine, machine.weights(state.definition.humans.sampling)), np.searchsorted(live, dev)
    stands_for = 1 / state.dev_probability[dev]
    probability = stands_for.sum() / (stands_for * len(live))
    fit = SampleFit.of(survey.cells, index, outcomes.of_people(state, dev), survey.weight[index], probability)
    if labels + len(dev) >= len(live):
        return dict.fromkeys(map(str, outcomes.names), 0.0)
    rate = max(labels, 1) / survey.weight.sum() * len(live) / (len(live) - len(dev))
    widths = fit.width_at(alpha, rate) * (1 - len(dev) / len(live))
    return dict(zip(map(str, outcomes.names), widths.tolist(), strict=True))


KIND = BudgetKind()
