"""The planned procedure's course through a cohort: dev, a ranking, a schedule, and its steps one by one."""

from itertools import takewhile

import numpy as np
from attrs import evolve

from ....core.status import ContractStatus, Forecast
from ....planning.dev import add_dev
from ....planning.journal import Round
from ....planning.ranking import Placement, Ranking
from ....planning.rounds import start_epoch
from ..cohort import AWAITING_RUN, AWAITING_SOURCES, TRICKLE, Cohort, CohortProgress, shares_schema
from ..entries import Closed, Drawn, Look, Ranked, Restored, Scheduled
from ..inputs import PlanningInputs
from ..looks import NEW_RULE, CertifiedRule, certified, is_worth_testing, new_labels, spend_look
from .dev import draw_dev
from .forecasts import early_forecast
from .next_look import Observed, choose_next_look
from .power import least_sample
from .routing import rank
from .schedule import schedule_looks

ENOUGH_DEV = 0.8
"""An explicit `certify` goes on without the rest of dev once this share is in."""
MOST_RETRIES = 2


def advance(cohort: Cohort, earlier: CertifiedRule | None) -> CohortProgress:
    """Take a cohort as far as its labels allow. A late cohort tests the rule that an `earlier` one certified."""
    inputs = cohort.inputs()
    ranked = cohort.entries.last(Ranked)
    notes = []
    if ranked and inputs and not earlier and ranked.dev != cohort.dev_digest() and rank(inputs) != ranked.ranking:
        ranked, notes = (None, []) if cohort.mode == "retest" else (ranked, [NEW_RULE])
    if ranked is None and earlier is None:
        if inputs is None:
            return AWAITING_SOURCES
        if not cohort.opened and (progress := _gather_dev(cohort, inputs)):
            return progress
        ranked = Ranked(start=cohort.start, ranking=rank(inputs), dev=cohort.dev_digest())
        cohort.state.journal.append(ranked)
    ranking = ranked.ranking if ranked else earlier.ranking if earlier else None
    assert ranking is not None
    placement = cohort.requests.place(ranking, cohort.members)
    if placement is None or inputs is None:
        return AWAITING_SOURCES
    return evolve(_ScheduledLooks(cohort, inputs, ranking, placement, earlier).run(), notes=notes)


def _gather_dev(cohort: Cohort, inputs: PlanningInputs) -> CohortProgress | None:
    """Draw dev until the procedure has enough; then None."""
    state, waiting = cohort.state, cohort.dev_waiting()
    if not waiting or (cohort.explicit and waiting <= (1 - ENOUGH_DEV) * len(cohort.dev_items)):
        if cohort.mode == "hold":
            return AWAITING_RUN
        draw = None if state.declared and len(inputs.dev) else draw_dev(inputs)
        if draw is None or not add_dev(
            state, cohort.requests, cohort.members[draw.index], draw.probability, "procedure"
        ):
            return None
        cohort.forget_members()
        if not (waiting := cohort.dev_waiting()):
            grown = cohort.inputs()  # people had labelled all of these already
            return _gather_dev(cohort, grown) if grown else AWAITING_SOURCES
    reason = "A first sample shows where the sources go wrong; the sample for the test follows it."
    return CohortProgress(
        reason=reason, labels_needed=waiting, forecast=early_forecast(inputs) if state.watched else None
    )


class _ScheduledLooks:
    def __init__(
        self,
        cohort: Cohort,
        inputs: PlanningInputs,
        ranking: Ranking,
        placement: Placement,
        earlier: CertifiedRule | None,
    ) -> None:
        self.cohort, self.inputs, self.ranking, self.placement, self.earlier = (
            cohort,
            inputs,
            ranking,
            placement,
            earlier,
        )

    def run(self) -> CohortProgress:
        cohort = self.cohort
        schedule = cohort.entries.since(cohort.entries.last(Ranked)).last(Scheduled)
        closed_before = self._closed(schedule) if schedule else None
        if schedule is None or (closed_before and self._budget_rose(schedule)):
            if cohort.mode == "hold":
                return AWAITING_RUN
            if (schedule := self._fix_schedule()) is None:
                return TRICKLE
        while (closed := self._closed(schedule)) is None:
            if progress := self._take_step(schedule):
                return progress
        if closed is not closed_before and self._should_retry(closed):
            start_epoch(cohort.state, "retry")
            return AWAITING_RUN
        return CohortProgress(reason=closed.reason, status=closed.status, settled=True, forecast=closed.forecast)

    def _fix_schedule(self) -> Scheduled | None:
        cohort, inputs, placement = self.cohort, self.inputs, self.placement
        plan = schedule_looks(inputs, placement, self.earlier.cells if self.earlier else None)
        steps, forecast = plan.steps, plan.forecast
        if self.earlier and cohort.may_wait and not forecast.hopeless:
            labels = (1 - forecast.accepted_share.expected) * cohort.size
            if not steps or not is_worth_testing(cohort, self.earlier, labels):
                return None
        met = certified(cohort)
        if met and met.ranking == self.ranking and forecast.accepted_share.expected <= met.accepts(placement).mean():
            steps = ()
        budget = cohort.state.definition.budgets.human_labels
        schedule = Scheduled(
            start=cohort.start, look=inputs.look, steps=steps, forecast=forecast, reason=plan.reason, budget=budget
        )
        cohort.open()
        cohort.state.journal.append(schedule)
        if steps:
            cohort.draw(steps[0], placement, 0, forecast)
        else:
            self._close(plan.reason, forecast)
        return schedule

    def _take_step(self, schedule: Scheduled) -> CohortProgress | None:
        """Test the step that is drawn and choose the next, or say what it waits for."""
        cohort = self.cohort
        drawn = cohort.entries.since(schedule).last(Drawn)
        if drawn is None:  # an edit reopened a schedule that has no steps
            self._close(schedule.reason)
            return None
        sample, affordable = cohort.ask(drawn.step, self.placement)
        waiting = cohort.waiting(sample)
        if cohort.explicit or (not waiting and cohort.mode == "auto"):
            prefix = cohort.answered_prefix(sample, drawn) if waiting else sample
            looked = cohort.entries.since(drawn).last(Look)
            if new_labels(cohort, prefix)[0] or (not looked and (not waiting or cohort.mode == "retest")):
                spend_look(cohort, self.ranking, drawn.step, self.placement, prefix, schedule.look + drawn.rung)
        if waiting:
            reason = " ".join(filter(None, ["The sample for the next test has been drawn.", schedule.reason]))
            return CohortProgress(reason=reason, labels_needed=waiting, forecast=drawn.forecast)
        if cohort.mode == "hold":
            return AWAITING_RUN
        if not affordable:
            self._close("The budget of human labels ran out before a test could pass.")
            return None
        met = certified(cohort)
        passes = met.passes if met and met.ranking == self.ranking else ()
        losses = cohort.state.values.losses(self.placement.tier[sample], cohort.members[sample])
        cuts = {p.cell.key: p.count.cut for p in passes}
        seen = Observed(step=drawn.rung, index=sample, loss=np.nan_to_num(losses, nan=1.0), cuts=cuts)
        move = choose_next_look(evolve(self.inputs, look=schedule.look), self.placement, schedule.steps, seen)
        if move.step is None:
            found = f"{int(cohort.targets[0].wrong(seen.loss).sum()):,} of {len(sample):,}"
            reason = f"The sample had {found} machine labels wrong or unanswered. {move.reason}"
            self._close(reason.strip(), move.forecast)
        else:
            cohort.draw(schedule.steps[move.step], self.placement, move.step, move.forecast)
        return None

    def _close(self, reason: str, forecast: Forecast | None = None) -> None:
        hopeless = forecast if forecast and forecast.hopeless else None
        status: ContractStatus = "infeasible" if hopeless else "insufficient"
        self.cohort.state.journal.append(
            Closed(start=self.cohort.start, status=status, reason=reason, forecast=hopeless)
        )

    def _should_retry(self, closed: Closed) -> bool:
        """If nothing was accepted, people would label every item. So labels for another attempt cost nothing more.

        It takes all labels so far as dev and draws a fresh sample, which only a study with no other result can afford.
        """
        cohort, state = self.cohort, self.cohort.state
        if (
            cohort.mode == "hold"
            or closed.status == "infeasible"
            or certified(cohort)
            or not state.definition.humans.fill_in
        ):
            return False
        is_alone = (
            cohort.start == 0
            and cohort.end == len(state)
            and all(each.accepts for each in state.contracts)
            and not shares_schema(state)
        )
        retries = len(list(takewhile(lambda entry: entry.cause == "retry", reversed(state.journal.all(Round)))))
        if not is_alone or retries >= MOST_RETRIES or state.declared:
            return False
        unlabelled = int((~state.people.labelled[cohort.members]).sum())
        affordable = unlabelled if state.budget_left is None else min(unlabelled, 3 * state.budget_left)
        return affordable >= 4 * least_sample(evolve(self.inputs, look=cohort.next_look + 1))

    def _closed(self, schedule: Scheduled) -> Closed | None:
        """A look that an edit caused opens the question again."""
        last = next(
            (e for e in reversed(self.cohort.entries.since(schedule)) if isinstance(e, Closed | Look | Restored)), None
        )
        return last if isinstance(last, Closed) else None

    def _budget_rose(self, schedule: Scheduled) -> bool:
        budget = self.cohort.state.definition.budgets.human_labels
        return (
            self.cohort.mode != "hold" and schedule.budget is not None and (budget is None or budget > schedule.budget)
        )
