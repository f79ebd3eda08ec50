"""The stepwise procedure's course through a cohort: one uniform sample that grows until a test passes."""

import math

import numpy as np
from attrs import evolve

from ....core.arrays import Ints
from ....planning.dev import add_uniform_dev, has_grown
from ....planning.ranking import Ranking
from ....stats.exact import binomial_p, is_above
from ..cells import LookDesign
from ..cohort import AWAITING_RUN, AWAITING_SOURCES, TRICKLE, Cohort, CohortProgress
from ..entries import Drawn, Look
from ..inputs import PlanningInputs
from ..looks import NEW_RULE, CertifiedRule, certified, is_worth_testing, new_labels, spend_look, standing
from . import thresholds

MET = CohortProgress(reason="The test has passed.", settled=True)


def advance(cohort: Cohort, earlier: CertifiedRule | None) -> CohortProgress:
    """Take a cohort as far as its labels allow. A late cohort tests the rule that an `earlier` one certified."""
    course = _GrowingSample(cohort, earlier)
    while (progress := course.step()) is None:
        cohort.forget_members()
    return evolve(progress, notes=[NEW_RULE] if course.outdated else [])


class _GrowingSample:
    def __init__(self, cohort: Cohort, earlier: CertifiedRule | None) -> None:
        self.cohort, self.earlier, self.outdated = cohort, earlier, False
        self.dev_share = 0.0 if earlier else cohort.state.definition.humans.dev_fraction or 0.5

    def step(self) -> CohortProgress | None:
        """Test or grow the sample. None if there is more to do at once."""
        cohort, requests = self.cohort, self.cohort.requests
        drawn, inputs = cohort.entries.last(Drawn), cohort.inputs()
        if inputs and (rule := self._new_rule(inputs)) and (progress := self._retest(*rule)):
            return progress
        if certified(cohort):
            return MET
        if drawn is None:
            if inputs is None:
                return AWAITING_SOURCES
            return AWAITING_RUN if cohort.mode == "hold" else self._begin(inputs)
        sample = cohort.ask(drawn.step, None)[0]
        waiting = cohort.waiting(sample) + (0 if self.earlier else cohort.dev_waiting())
        if not requests.want_all(cohort.members[sample]) or inputs is None:
            return evolve(AWAITING_SOURCES, labels_needed=waiting or None)
        out = CohortProgress(reason="The sample for the next test has been drawn.", labels_needed=waiting)
        if cohort.mode == "hold" or (waiting and not cohort.explicit):
            return out if waiting else self._without_growth(inputs, sample) or AWAITING_RUN
        if waiting:
            prefix = cohort.answered_prefix(sample, drawn)
            return (new_labels(cohort, prefix)[0] and self._test(inputs, prefix)) or (MET if certified(cohort) else out)
        return self._complete(inputs, sample)

    def _begin(self, inputs: PlanningInputs) -> CohortProgress | None:
        cohort = self.cohort
        if self.earlier is None:
            declared = cohort.state.declared
            size = 1 if declared else min(thresholds.first_size(inputs), math.ceil(0.5 * self._largest_sample()))
            return self._grow(max(1, size), 0)
        placement = cohort.requests.place(self.earlier.ranking, cohort.members)
        if placement is None:
            return AWAITING_SOURCES
        needed = self._late_need(self.earlier, [p.look for p in self.earlier.passes])
        covered = self.earlier.accepts(placement).mean() if len(cohort.members) else 0.0
        labels = needed * covered + (1 - covered) * cohort.size
        is_due = not cohort.may_wait or is_worth_testing(cohort, self.earlier, labels)
        if needed <= covered * cohort.size / 2 and is_due:
            return self._grow(int(needed), 0)
        return TRICKLE if cohort.may_wait else self._grow(len(cohort.members), 0)

    def _complete(self, inputs: PlanningInputs, sample: Ints) -> CohortProgress | None:
        """The sample is in: test it if it has what was projected, else let it grow."""
        cohort = self.cohort
        needed, (new, before) = self._needed(inputs, sample), new_labels(cohort, sample)
        end = self._verdict(inputs, len(sample), needed)
        ready = needed is not None and len(sample) >= 0.8 * needed and (not before or has_grown(new, before))
        if new and (ready or end or cohort.explicit):
            looks = len(cohort.entries.all(Look))
            if progress := self._test(inputs, sample):
                return progress
            if len(cohort.entries.all(Look)) > looks:
                return None
        if end:
            return end
        size = len(sample)
        return self._grow(max(int(needed or 2 * size), size + 10, math.ceil(1.25 * size)), size)

    def _without_growth(self, inputs: PlanningInputs, sample: Ints) -> CohortProgress | None:
        return self._verdict(inputs, len(sample), self._needed(inputs, sample))

    def _test(self, inputs: PlanningInputs, sample: Ints) -> CohortProgress | None:
        if self.earlier:
            cells = tuple(evolve(cell, size=0) for cell in self.earlier.cells)
            return self._look(self.earlier.ranking, LookDesign(cells=cells, size=len(sample)), sample)
        rule = thresholds.choose(inputs, len(sample))
        return self._look(*rule, sample) if rule else None

    def _look(self, ranking: Ranking, step: LookDesign, sample: Ints) -> CohortProgress | None:
        placement = self.cohort.requests.place(ranking, self.cohort.members)
        if placement is None:
            return AWAITING_SOURCES
        spend_look(self.cohort, ranking, step, placement, sample)
        return None

    def _new_rule(self, inputs: PlanningInputs) -> tuple[Ranking, LookDesign] | None:
        """The rule that dev picks now, if its labels have changed and that is not the rule tested."""
        looks = standing(self.cohort)
        if self.earlier or not looks or looks[0].dev == self.cohort.dev_digest():
            return None
        rule = thresholds.choose(inputs, looks[0].step.size)
        return rule if rule and (rule[0], rule[1].cells) != (looks[0].ranking, looks[0].step.cells) else None

    def _retest(self, ranking: Ranking, step: LookDesign) -> CohortProgress | None:
        cohort = self.cohort
        self.outdated = cohort.mode != "retest"
        if self.outdated:
            return None
        step = cohort.widen(step, None)
        return self._look(ranking, step, cohort.prefix(cohort.sample(step, None)[0], standing(cohort)[0].sample))

    def _needed(self, inputs: PlanningInputs, sample: Ints) -> float | None:
        cohort, looks = self.cohort, standing(self.cohort)
        if self.earlier:
            return self._late_need(self.earlier, looks or [p.look for p in self.earlier.passes])
        tested = np.array(looks[0].sample if looks else (), np.int64)
        pooled = cohort.dev(np.union1d(cohort.dev_items, tested)) if looks else None
        return thresholds.project(inputs, pooled)

    def _late_need(self, earlier: CertifiedRule, looks: list[Look]) -> float:
        """The test labels that the certified rule needs here, if it errs as it did in these looks."""
        look = looks[0]
        firsts = [trial.counts[0] for trial in look.trials]
        errors = np.array([count.errors for count in firsts], float).reshape(len(firsts), len(look.levels)).T
        sampled = np.array([count.sampled for count in firsts], float)
        rates, cells = thresholds.cautious(errors, sampled), len(earlier.passes)
        needed = thresholds.labels_to_pass(rates, self.cohort.targets, self.cohort.next_look, cells)
        needed *= len(look.sample) / np.maximum(sampled, 1)
        usable = needed[np.isfinite(needed)]
        return float(usable[usable <= 4 * usable.min()].max()) if len(usable) else math.inf

    def _verdict(self, inputs: PlanningInputs, size: int, needed: float | None) -> CohortProgress | None:
        """Why no more sample should be drawn, if that is so."""
        if needed == math.inf:
            return self._tested_verdict()
        stuck = "budget" if inputs.budget_left is not None and not self.cohort.requests.budget_left else None
        if size >= self._largest_sample() or (needed or 0) > self._largest_sample():
            stuck = "corpus"
        if needed is None and (verdict := self._dev_verdict(inputs, final=bool(stuck))):
            return verdict
        if stuck is None:
            return None
        more = max(10, math.ceil(((needed or 2 * size) - size) / (1 - self.dev_share)))
        reason = f"A test needs about {more:,} more labels, and the {stuck} has too few left."
        return CohortProgress(reason=reason, settled=True, labels_needed=more)

    def _tested_verdict(self) -> CohortProgress:
        """The labels tested were wrong as often as the target allows, or more."""
        firsts = [trial.counts[0] for look in standing(self.cohort)[:1] for trial in look.trials]
        targets = self.cohort.targets
        if firsts and all(
            any(is_above(errors, first.sampled, t.error) for errors, t in zip(first.errors, targets, strict=True))
            for first in firsts
        ):
            reason = "The labels tested were wrong clearly more often than the target allows, so more would not help."
            return CohortProgress(reason=reason, status="infeasible", settled=True)
        reason = "The labels tested were wrong about as often as the target allows, so no more are drawn for a test."
        return CohortProgress(reason=reason, settled=True)

    def _dev_verdict(self, inputs: PlanningInputs, final: bool) -> CohortProgress | None:
        """No threshold is clean enough on dev. Say so once dev is large enough to tell."""
        lowest = thresholds.lowest_error(inputs)
        enough = final or len(inputs.dev) >= 10 / min(target.error for target in inputs.targets)
        if lowest is None:
            reason = "Dev has too few answers of the sources to judge any threshold."
            return CohortProgress(reason=reason, settled=True) if enough and not inputs.per_class else None
        errors, labels, target = lowest
        if not enough and 1 - binomial_p(errors - 1, labels, target.error / 2) > 0.01:
            return None
        found = f"The lowest error on dev at any threshold is {errors / labels:.1%}"
        if is_above(errors, labels, target.error):
            reason = f"{found}, above the target: confidence does not separate right from wrong well enough."
            return CohortProgress(reason=reason, status="infeasible", settled=True)
        if errors / labels > target.error and not enough:
            return None
        reason = f"{found}, not below half the target, where stepwise tests and projects nothing."
        return CohortProgress(reason=reason, settled=True)

    def _largest_sample(self) -> int:
        return min(len(self.cohort.members), math.ceil((1 - self.dev_share) * self.cohort.size))

    def _grow(self, size: int, before: int) -> CohortProgress | None:
        cohort, budget_left = self.cohort, self.cohort.requests.budget_left
        size = min(size, self._largest_sample())
        if budget_left is not None:
            size = min(size, before + math.ceil(budget_left * (1 - self.dev_share)))
        if self.dev_share and size > 1:
            total = int(size * self.dev_share / (1 - self.dev_share))
            add_uniform_dev(cohort.state, cohort.requests, total, "procedure", cohort.dev_start)
            cohort.forget_members()
        last = cohort.entries.last(Drawn)
        if last and size <= last.step.size:
            return CohortProgress(reason="The corpus or the budget has too few labels left for a test.", settled=True)
        cohort.draw(LookDesign(size=size), None)
        return None
