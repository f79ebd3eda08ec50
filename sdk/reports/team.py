"""What a certificate says of the people's labels that its claims are measured against. It names nobody."""

from collections.abc import Iterator

import numpy as np

from ..core.evidence import excluded_by
from ..core.words import count
from ..planning.review.entries import ReviewSet, scope_of
from ..planning.review.machine import tested_items
from ..planning.review.needs import disputes
from ..planning.state import State


def people_statements(state: State) -> Iterator[str]:
    if (team := state.team) is None:
        return
    name, answered = state.schema.name, team.answered
    if scope_of(state.journal) == "all":
        yield (
            f"For {name}, an answer that differed from the machine's was asked again, as was a random tenth of the "
            "others, until two answers agreed. Tests read those settled labels, which lean a little towards the "
            "machine: a slip that matches its answer is seldom caught. Estimates read first answers only."
        )
        if alone := _settled_alone(state):
            yield (
                f"For {name}, {count(alone, 'tested label was', 'tested labels were')} settled by one person "
                "answering twice, which catches slips but not habits."
            )
    elif state.is_gated and state.journal.last(ReviewSet):
        yield f"For {name}, tests read people's first answers, with no second opinion."
    if unsettled := len(disputes(state)):
        yield f"For {name}, no two people agree on {count(unsettled, 'item')}. Each has its first answer as its label."
    if ruled := len(state.one_of_each(np.flatnonzero(answered.ruled & (answered.given > 0)))):
        yield (
            f"The owner overruled or settled people's labels of {count(ruled, 'item')} for {name}. That removed no "
            "error from a test, unless it settled a dispute before any machine label had been read from the study."
        )
    if statement := exclusion_statement(state):
        yield statement


def exclusion_statement(state: State) -> str:
    assert state.team is not None
    team = state.team
    now = excluded_by(team.exclusions) & team.answered.work.keys()
    returned = {each.annotator for each in team.exclusions} & team.answered.work.keys() - now
    answers = sum(team.answered.work[name] for name in now)
    parts = [f"excluded {count(len(now), 'annotator')}, which set {count(answers, 'answer')} aside"] * bool(now)
    parts += [f"excluded {count(len(returned), 'annotator')} for a time"] * bool(returned)
    if not parts:
        return ""
    return f"For {state.schema.name}, the owner {', and '.join(parts)}. A test that this changed was a new look."


def _settled_alone(state: State) -> int:
    assert state.team is not None
    reviewed = np.flatnonzero(tested_items(state) & (state.team.answered.reviews > 0))
    return sum(len(state.team.opinions.settlement(position).backers) == 1 for position in reviewed.tolist())
