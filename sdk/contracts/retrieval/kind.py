"""The behaviour that `recall` and `precision` share. Each adds its search and its sentence."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from attrs import evolve

from ...core.arrays import Bools
from ...core.blocks import Block, ReportTable
from ...core.codec import from_data
from ...core.evidence import Evidence
from ...core.identity import terms_of
from ...core.status import ContractResult, Forecast, LookReport, SchemaStatus
from ...core.verification import Problem
from ...core.words import share_text
from ...planning.facts import state_from
from ...planning.journal import Round
from ...planning.ranking import Ranking
from ...planning.requests import RequestPlan, place
from ...planning.state import Mode, State
from ..base import Acceptance, ContractKind, Delivery, range_of
from .answers import LabelAnswers, choose_ranking, shares_schema, values_with_label
from .entries import CohortEnded, RateDrawn, Settling, cohort_ends, cohort_spans, next_look
from .metrics import CutFigures, LabelMetrics
from .progress import SearchProgress, advance_search, leading_cohort
from .record import LabelContract
from .results import label_result
from .search import Cut, Search

LATE_SHARE = 0.5
"""Late items wait for their test until they are this share of the earlier ones, since proof costs as much each time."""


class LabelKind(ContractKind[LabelContract], ABC):
    narrows = True
    method = "an exact negative-binomial bound on the errors before a cutoff, which holds at every cutoff at once"
    record: ClassVar[type[LabelContract]]
    search: ClassVar[type[Search]]

    @abstractmethod
    def statement(self, contract: LabelContract, label: str, items: str) -> str:
        """What the contract claims, as a clause. `items` names the items that it is made of."""

    @abstractmethod
    def share(self, right: int, missed: int, wrong: int) -> float:
        """The figure that it bounds, from the final labels that rightly have the label, lack it and wrongly have it."""

    def is_broken(self, state: State, contract: LabelContract, delivery: Delivery) -> bool:
        deserves = np.array([contract.has_label(state.schema, value) for value in delivery.truth])
        given = deserves & state.people.labelled
        given[delivery.positions] = values_with_label(state, contract)[delivery.placement.label]
        counts = (int(each.sum()) for each in (deserves & given, deserves & ~given, ~deserves & given))
        return self.share(*counts) < contract.at_least - 1e-9

    def accept(self, state: State, requests: RequestPlan, contracts: Sequence[LabelContract], mode: Mode) -> Acceptance:
        ranking = choose_ranking(state)
        placement = place(state, ranking, np.arange(len(state)))
        missing = (placement.wants >= 0) & state.corpus.live
        requests.want_missing(placement, np.arange(len(state)))
        accepted, for_people = np.ones(len(state), bool), np.zeros(len(state), bool)
        relied_on, everything = np.zeros(len(state), bool), list[list[SearchProgress]]()
        for contract in contracts:
            cohorts = list(self._advance(LabelAnswers(state, contract, placement), requests, ranking, missing, mode))
            own = _accepted(state, cohorts)
            for each in cohorts:
                for_people[each.read] = True
                relied_on |= each.search.relies_on(own)
            accepted &= own
            everything.append(cohorts)
        _end_last_cohort(state, [cohorts[-1] for cohorts in everything], accepted)

        def results_without(withheld: Bools) -> list[ContractResult]:
            held_back = relied_on & withheld
            return [label_result([_unless_held(each, held_back) for each in own], self.statement) for own in everything]

        return Acceptance(
            accepted=np.where(accepted, placement.tier, -1),
            certified=accepted,
            for_people=for_people,
            ranking=ranking,
            routing_is_final=not missing.any(),
            forecast=_forecast(state, everything[-1]),
            results=results_without(np.zeros(len(state), bool)),
            labels_required=max(_labels_required(state, cohorts) for cohorts in everything),
            cohorts=[each.search.span for each in everything[0]],
            unfinished=[each.search.span for cohorts in everything for each in cohorts if not each.met],
            relies_on=relied_on,
            results_without=results_without,
        )

    def _advance(
        self, answers: LabelAnswers, requests: RequestPlan, ranking: Ranking, missing: Bools, mode: Mode
    ) -> Iterator[SearchProgress]:
        state = answers.state
        for span in list(cohort_spans(state)):
            search = self.search(answers, span)
            if not state.corpus.live.any():
                yield SearchProgress(search=search, reason="No run has found items yet.")
            elif missing[span].any():
                yield SearchProgress(search=search, reason="The sources have yet to answer some items.")
            elif mode in ("auto", "hold") and _may_wait(search):
                yield SearchProgress(search=search, reason="They wait for more, or for certify.")
            else:
                if span.start and mode != "hold" and not _is_begun(search):
                    state.journal.append(Settling(start=span.start))
                yield advance_search(search, requests, ranking, mode)

    def looks(self, state: State) -> Iterator[LookReport]:
        rounds, current = 0, state.journal.round.all(RateDrawn)
        starts = sorted({entry.start for entry in state.journal.all(RateDrawn)})
        for entry in state.journal:
            rounds += isinstance(entry, Round)
            if isinstance(entry, RateDrawn) and entry.contract == self.record.kind:
                stands = any(entry is other for other in current)
                cut = self._cut_of(state, entry) if stands else None
                yield LookReport(
                    number=entry.look,
                    kind=entry.contract,
                    round=rounds,
                    cohort=starts.index(entry.start) + 1,
                    levels=(entry.level,),
                    sampled=len(entry.sample),
                    errors=cut.errors if cut else None,
                    passed=cut.items > 0 if cut else None,
                    stands=stands,
                )

    def _cut_of(self, state: State, entry: RateDrawn) -> Cut | None:
        """None while the sample lacks a first answer."""
        if state.lacking_votes(np.array(entry.sample, np.int64)).any():
            return None
        answers = self._answers_for(state, entry, entry.ranking)
        return self.search(answers, slice(entry.start, entry.end)).cut() if answers else None

    def _answers_for(self, state: State, entry: RateDrawn, ranking: Ranking) -> LabelAnswers | None:
        """Those of the contract that drew this sample, if the study still has it."""
        own = (each for each in state.contracts if isinstance(each, self.record) and terms_of(each) == entry.terms)
        contract = next(own, None)
        return LabelAnswers(state, contract, place(state, ranking, np.arange(len(state)))) if contract else None

    def blocks(self, result: ContractResult) -> Iterator[Block]:
        cohorts = from_data(result.metrics, LabelMetrics).cohorts
        rows = [(str(n), *(f"{x:,}" for x in (c.items, c.read, c.found, c.accepted))) for n, c in enumerate(cohorts, 1)]
        yield ReportTable(("Cohort", "Items", "Read by people", "Found with the label", "May be accepted"), rows)
        if tests := [(number, cohort.test) for number, cohort in enumerate(cohorts, 1) if cohort.test]:
            errors = f"Sampled: {self.search.error_name}"
            header = ("Cohort", "Sampled", errors, "Right labels, at least", "Errors allowed", "p", "Level")
            yield ReportTable(header, [_test_row(number, test) for number, test in tests])

    def explain(self, result: ContractResult, labels: SchemaStatus) -> str:
        risk = 100 * (1 - from_data(result.metrics, LabelMetrics).confidence)
        return f"{result.detail} Labels that miss the target would pass this check at most {risk:.4g} times in 100."

    def assumptions(self, contract: LabelContract) -> Iterator[str]:
        yield f"{contract.id} counts every label that a person gave as right, and says nothing of the other labels."

    def awaits_labels(self, result: ContractResult, labels: SchemaStatus) -> bool:
        return any(cohort.items and not cohort.met for cohort in from_data(result.metrics, LabelMetrics).cohorts)

    def covered_items(self, result: ContractResult) -> int:
        return sum(cohort.accepted for cohort in from_data(result.metrics, LabelMetrics).cohorts)

    def recheck(self, evidence: Evidence, schema: str, current: int) -> Iterator[Problem]:
        """The cut follows from the labels on every pass, so only the draws are left to check."""
        for index, fact in enumerate(evidence.schemas[schema].journal):
            if fact.kind == RateDrawn.kind and (entry := from_data(fact.body, RateDrawn)).contract == self.record.kind:
                state = state_from(evidence, schema, before=index)
                if entry.look != (due := next_look(state, entry.contract, entry.label)):
                    yield Problem("look", f"look {entry.look} of {entry.contract} is out of turn: the next was {due}")
                elif index >= current and entry not in self._redraw(state, entry):
                    yield Problem("sample", f"the sample of look {entry.look} is not the one that the seed draws")

    def _redraw(self, state: State, entry: RateDrawn) -> Iterator[RateDrawn]:
        earlier = state.journal.round.last(RateDrawn)
        ranking = earlier.ranking if earlier else entry.ranking
        if answers := self._answers_for(state, entry, ranking):
            searches = (self.search(answers, span) for span in cohort_spans(state))
            yield from (search.draw(ranking, entry.rate) for search in searches if search.drawn is None)


def _is_begun(search: Search) -> bool:
    entries = search.state.journal.round
    return any(isinstance(e, RateDrawn | Settling | CohortEnded) and e.start == search.span.start for e in entries)


def _may_wait(search: Search) -> bool:
    """Late items never wait while another kind, which is tested after them, has yet to test anything."""
    state, entries = search.state, search.state.journal.round
    others_tested = any(entry.tested_items for entry in entries if not isinstance(entry, RateDrawn))
    is_labelled = not (search.answers.to_label & search.inside).any()
    if _is_begun(search) or is_labelled or (shares_schema(state) and not others_tested):
        return False
    return bool(search.live.sum() < LATE_SHARE * state.corpus.live[: search.span.start].sum())


def _accepted(state: State, cohorts: Sequence[SearchProgress]) -> Bools:
    """Nothing, until the first cohort that has items is met."""
    accepted = np.zeros(len(state), bool)
    if leading_cohort(cohorts).met:
        for each in cohorts:
            accepted |= False if each.accepted is None else each.accepted
    return accepted


def _end_last_cohort(state: State, last: Sequence[SearchProgress], accepted: Bools) -> None:
    """Later items may join only a first cohort on which nothing rests: no accepted label, and no other kind's test."""
    span = last[0].search.span
    is_relied_on = span.start > 0 or shares_schema(state) or accepted[span].any()
    if is_relied_on and span.start not in cohort_ends(state) and all(each.met for each in last):
        state.journal.append(CohortEnded(start=span.start, end=span.stop))


def _unless_held(progress: SearchProgress, held_back: Bools) -> SearchProgress:
    if not progress.met or not held_back[progress.search.span].any():
        return progress
    reason = "The test has passed. The claim holds once every item that the machine gives the label has a final label."
    return evolve(progress, accepted=None, reason=reason, is_withheld=True)


def _labels_required(state: State, cohorts: Sequence[SearchProgress]) -> float:
    first = leading_cohort(cohorts)
    if first.met:
        return 0
    forecast = _forecast(state, [first])
    at_least = first.asked + first.sample_unpaid + first.search.least_sample()
    return max(at_least, forecast.labels.expected) if forecast else at_least


def _test_row(cohort: int, test: CutFigures) -> tuple[str, ...]:
    counts = (f"{number:,}" for number in (test.errors, test.right, test.allowed))
    return str(cohort), f"{test.sampled:,} ({share_text(test.rate)})", *counts, f"{test.p:.3g}", f"{test.level:.3g}"


def _forecast(state: State, cohorts: Sequence[SearchProgress]) -> Forecast | None:
    current = next((each for each in cohorts if not each.met and each.expected is not None), None)
    if current is None or current.expected is None:
        return None
    search = current.search
    unlabelled = search.live & search.answers.unlabelled
    accepted = np.minimum(current.expected + (unlabelled & search.unconcerned).sum(), unlabelled.sum())
    return Forecast(labels=range_of(unlabelled.sum() - accepted), accepted_share=range_of(accepted / search.live.sum()))
