"""The behaviour that the sampled kinds share. Each adds its method, its claim and its report."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, TypeVar

import numpy as np
from attrs import evolve

from ...core.evidence import Evidence
from ...core.identity import terms_of
from ...core.status import ContractResult, LookReport
from ...core.verification import Problem
from ...planning.journal import Round
from ...planning.requests import RequestPlan, place
from ...planning.state import Mode, State
from ...stats.exact import look_level
from ..base import ContractKind, Routing, TestedSample
from .entries import Estimated, Finding, history, next_look
from .flow import Flow, Standing, hold
from .method import MethodType
from .recheck import recheck
from .record import SampledContract
from .wording import Claim, result_of

S = TypeVar("S", bound=SampledContract)


class SampledKind(ContractKind[S], ABC):
    record: ClassVar[type[SampledContract]]
    method_type: ClassVar[MethodType]

    @abstractmethod
    def claim(self, state: State, contract: S, finding: Finding) -> Claim:
        """What the contract claims of this finding, or aims for."""

    def first_claim(self, contract: S) -> Claim | None:
        """How release 0.1.0 worded it."""
        return None

    def earlier_claims(self, state: State, contract: S, result: ContractResult) -> Iterator[str]:
        if claim := self.first_claim(contract):
            yield claim.text(contract, result.status)

    def assess(
        self, state: State, requests: RequestPlan, contracts: Sequence[S], mode: Mode, routing: Routing
    ) -> Iterator[ContractResult]:
        look = next_look(state.journal, self.record.kind)
        may_decide = mode != "hold" and routing.is_final and state.corpus.live.any()
        for contract in contracts:
            if may_decide:
                standing = Flow(state, requests, contract, self.method_type, routing).advance(look, mode)
            else:
                standing = hold(state, requests, contract, self.method_type)
            yield self._result(state, contract, standing)

    def tested_sample(self, state: State, contracts: Sequence[S]) -> TestedSample:
        """Groups without a label, and late items, are a stratum that no sampled item stands for."""
        probability, reached = np.zeros(len(state)), np.zeros(len(state), bool)
        for contract in contracts:
            if entry := history(state, contract)[1].last(Estimated):
                delivered = place(state, entry.ranking, np.arange(len(state)))
                for name, group in self.method_type(state, contract, delivered, entry.population).groups.items():
                    read = group.first(entry.sizes.get(name, 0))
                    probability[read] = np.maximum(probability[read], group.order.probabilities(len(read)))
                    reached[group.pool] |= len(read) > 0
        replied = state.people.given + state.people.skipped > 0
        left_out = ~reached & ~state.dev & reached.any()
        return TestedSample(probability=probability * replied, strata=left_out.astype(np.int64))

    def looks(self, state: State) -> Iterator[LookReport]:
        """A look that was read again at no cost is listed once, as it last was. A deleted contract has no level."""
        contracts = {terms_of(contract): contract for contract in state.contracts if isinstance(contract, self.record)}
        stand = [history(state, contract)[1].last(Estimated) for contract in contracts.values()]
        rounds, looks = 0, {}
        for entry in state.journal:
            rounds += isinstance(entry, Round)
            if isinstance(entry, Estimated) and entry.contract == self.record.kind and (number := entry.finding.look):
                contract = contracts.get(entry.terms)
                looks[number, entry.terms] = LookReport(
                    number=number,
                    kind=entry.contract,
                    round=rounds,
                    levels=(look_level(contract.confidence, number),) if contract else (),
                    sampled=sum(entry.sizes.values()),
                    passed=entry.finding.status == "met",
                    stands=any(entry is other for other in stand),
                )
        yield from looks.values()

    def recheck(self, evidence: Evidence, schema: str, current: int) -> Iterator[Problem]:
        for contract in evidence.definition.contracts_on(schema):
            if isinstance(contract, self.record):
                problems = recheck(evidence, contract, self.method_type)
                yield from (Problem("estimate", f"{contract.id}: {text}") for text in problems)

    def _result(self, state: State, contract: S, standing: Standing) -> ContractResult:
        claim = self.claim(state, contract, standing.finding).text(contract, standing.finding.status)
        result = result_of(contract, standing.finding, claim, standing.waiting, standing.needed)
        if standing.waiting and contract.panel_size(state.definition.humans):
            several = "Each item needs several different people; if no more are to be had, certify."
            return evolve(result, next_step=f"{result.next_step} {several}")
        return result
