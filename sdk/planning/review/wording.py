"""What review adds to a schema's status and to its contracts' results."""

import numpy as np
from attrs import evolve

from ...core import actions
from ...core.status import ContractResult
from ...core.team import Disagreement, TeamReport
from ...core.words import count
from ..journal import Round
from ..pins import active_pins
from ..state import State
from .entries import ReviewSet, scope_of
from .limit import disagreement, is_limit
from .needs import disputes

REVIEWED = "That is measured against people's labels, after a second opinion on each disagreement."
PARTLY_REVIEWED = (
    "That is measured against people's labels: their first answers until review began, "
    "and since then after a second opinion on each disagreement."
)
MEND_INSTRUCTIONS = (
    "Improve humans.instructions or the labels' descriptions, merge labels that people cannot tell apart, "
    "overrule the wrong labels in dev, or loosen the target."
)


def team_report(state: State, is_poor: bool) -> TeamReport | None:
    """For the status. None if there is nothing to say."""
    if (team := state.team) is None:
        return None
    report = TeamReport(
        review=scope_of(state.journal),
        second_opinions=int(team.answered.reviews[state.one_of_each(np.flatnonzero(team.answered.reviews))].sum()),
        disputes=len(disputes(state)),
        people=tuple(person for person in team.reports if person.doubted or person.excluded),
        disagreement=_limit(state) if is_poor or state.people.labelled[state.corpus.live].all() else None,
    )
    return None if report == TeamReport() else report


def with_review(state: State, result: ContractResult, report: TeamReport | None, probes: int) -> ContractResult:
    """A gating contract's result. `probes` counts the second opinions that giving up waits for."""
    current = state.journal.last(Round)
    if result.status == "met" and scope_of(state.journal) == "all":
        result = evolve(result, claim=f"{result.claim} {PARTLY_REVIEWED if _has_older_tests(state) else REVIEWED}")
    elif result.status == "stale" and current and current.cause == "people":
        result = evolve(result, detail="People's labels were reviewed, corrected or set aside since the last test.")
    if state.team and state.team.answered.excluded & state.team.answered.work.keys():
        result = evolve(
            result, notes=(*result.notes, "The owner has excluded an annotator and set their answers aside.")
        )
    if probes and result.status != "met":
        detail = f"People slip too, so the study asks for a second opinion on {count(probes, 'answer')} first."
        step = actions.answer_sample(probes)
        return evolve(result, status="insufficient", detail=detail, next_step=step, labels_needed=probes)
    if report and report.disagreement and not result.labels_needed:
        note = f"People, and not the machine alone, are the limit. {report.disagreement.finding}"
        step = result.next_step if result.status == "met" else MEND_INSTRUCTIONS
        result = evolve(result, notes=(*result.notes, note), next_step=step)
    return result


def _limit(state: State) -> Disagreement | None:
    found = disagreement(state)
    return found if found and is_limit(found) else None


def _has_older_tests(state: State) -> bool:
    """Whether some items keep labels that were certified before review began."""
    later = state.journal.since(state.journal.last(ReviewSet))
    return any(all(pin is not entry for entry in later) for pin in active_pins(state.journal))
