"""How `threshold_legacy` accepts labels and measures their error."""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import frozen

from ...core import actions
from ...core.codec import from_data, to_data
from ...core.status import ContractResult
from ...planning.dev import add_uniform_dev
from ...planning.ranking import Placement
from ...planning.requests import RequestPlan, place
from ...planning.state import Mode, State
from ...stats.exact import is_wrong
from ..base import Acceptance, ContractKind, Routing
from .record import ThresholdLegacy

SAMPLE = 100
"""The labels that measure the error, or a tenth of the items if that is fewer."""


@frozen(kw_only=True)
class ThresholdMetrics:
    threshold: float
    accepted_by_tier: dict[str, int]
    sampled: int
    errors: int
    measured_error: float | None


class ThresholdKind(ContractKind[ThresholdLegacy]):
    def accept(
        self, state: State, requests: RequestPlan, contracts: Sequence[ThresholdLegacy], mode: Mode
    ) -> Acceptance | None:
        """Beside a contract that tests, the threshold only narrows what that one may accept."""
        if state.is_gated:
            return None
        if mode != "hold" and not requests.wanted[0].any():
            add_uniform_dev(state, requests, min(SAMPLE, int(state.corpus.live.sum()) // 10), "procedure")
        placement = place(state, state.default_ranking, np.arange(len(state)))
        usable = np.isfinite(placement.score) & state.corpus.live & ~state.people.labelled
        return Acceptance(
            accepted=np.where(usable, placement.tier, -1),
            certified=np.zeros(len(state), bool),
            for_people=~usable & (placement.wants < 0),
        )

    def assess(
        self, state: State, requests: RequestPlan, contracts: Sequence[ThresholdLegacy], mode: Mode, routing: Routing
    ) -> Iterator[ContractResult]:
        for contract in contracts:
            yield _result(state, contract, _measure(state, contract, routing.placement))

    def covered_items(self, result: ContractResult) -> int:
        return sum(from_data(result.metrics, ThresholdMetrics).accepted_by_tier.values())


def _measure(state: State, contract: ThresholdLegacy, placement: Placement) -> ThresholdMetrics:
    """On dev alone: the test sample would tell whoever tunes a prompt what a test has yet to see."""
    inside = np.isfinite(placement.score) & state.corpus.live
    sample = np.flatnonzero(inside & state.dev & (state.people.given > 0))
    wrong = is_wrong(state.values.losses(placement.tier[sample], sample), state.schema.default_tolerance)
    weights = 1 / state.dev_probability[sample]  # dev may lean towards doubtful items
    return ThresholdMetrics(
        threshold=contract.threshold,
        accepted_by_tier=state.count_by_source(placement.tier[inside]),
        sampled=len(sample),
        errors=int(wrong.sum()),
        measured_error=float(np.average(wrong, weights=weights)) if len(sample) else None,
    )


def _result(state: State, contract: ThresholdLegacy, metrics: ThresholdMetrics) -> ContractResult:
    floor = state.definition.confidence_floor(state.schema)
    detail = "No human labels have measured their error yet."
    if metrics.measured_error is not None:
        detail = (
            f"Labels of that confidence are about {metrics.measured_error:.1%} wrong: {metrics.errors:,} of "
            f"{metrics.sampled:,} sampled labels, weighted by their chance of being drawn."
        )
    if state.is_gated:
        claim = f"No machine label with a confidence below {floor:g} is accepted."
    else:
        claim = (
            f"Machine labels with a confidence of {floor:g} or more are accepted, uncertified: "
            "nothing is promised about their error."
        )
    return ContractResult(
        id=contract.id,
        kind=contract.kind,
        schema=contract.schema,
        status="met",
        claim=claim,
        detail=detail,
        next_step=actions.NOTHING_MORE if state.is_gated else "For a guarantee, add a selective_risk contract.",
        metrics=to_data(metrics),
    )


KIND = ThresholdKind()
