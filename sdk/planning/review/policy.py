"""When review starts, and when something that people or the owner did makes testing start over."""

import numpy as np
from attrs import frozen

from ...core.arrays import Bools, Ints
from ...core.evidence import Exclusion, excluded_by
from ...core.team import ReviewScope
from ..dev import working_dev
from ..journal import DevDrawn, Journal, Round, SetAside
from ..pins import Unpinned, active_pins
from ..requests import RequestPlan
from ..rounds import restart
from ..sharing.entries import Shared
from ..state import Mode, State, Team
from .entries import CorrectionsNoted, ExclusionsNoted, Probed, ReviewSet, Stage, scope_of
from .machine import compare, tested_items
from .needs import in_review, pending_probes
from .quality import checkable_items, person_reports

PROBES = 5
"""So many second opinions are tried on dev, on the first test's sample, and again after a poor result."""
LABELS_PER_PROBE = 50
"""While people label the rest, one is tried for so many labels."""

_OWN_ENTRIES = (DevDrawn, SetAside, Probed, ReviewSet, CorrectionsNoted, ExclusionsNoted, Shared)


@frozen(eq=False)
class AcceptanceSummary:
    """What review needs to know of acceptance."""

    is_met: bool
    """Every contract that gates acceptance is met."""
    for_people: Bools
    """The unlabelled items that no machine label will be accepted for."""
    tested: Bools

    @property
    def is_poor(self) -> bool:
        """A test has failed, or people are to label more items than the tests took."""
        left = int(self.for_people.sum())
        return left > self.tested.sum() or (not self.is_met and bool(left or self.tested.any()))


def before_planning(state: State, mode: Mode, is_new: bool) -> None:
    """Follow the definition and the owner's exclusions, and try a few second opinions on dev."""
    if (team := state.team) is None:
        return
    _follow_definition(state, is_new)
    _follow_exclusions(state, team)
    read_journal(state)
    team.reports = person_reports(state)
    if mode != "hold" and _is_auto(state):
        _try_samples(state, team)
    team.waiting = in_review(state)
    # A tested item that is reviewed later has no label for a moment. It counts as open, so its test waits.
    state.people.open[team.waiting & (team.answered.reviews > 0) & tested_items(state)] = 1


def after_acceptance(state: State, mode: Mode, standing: AcceptanceSummary) -> None:
    """It may start a round, after which planning begins again."""
    if (team := state.team) is None or mode == "hold" or not state.is_gated:
        return
    if _follow_corrections(state, team, standing) or not _is_auto(state):
        return
    if team.doubted or _overturned(state, team) or scope_of(state.journal) == "fill_in":
        # A result that is good enough stays, since reviewing its sample would cost a look.
        is_settled = standing.is_met and not state.people.open.any()
        _set_scope(state, "fill_in" if is_settled and not standing.is_poor else "all")
        return
    sampled = state.dev | standing.tested
    if standing.is_poor:
        _probe(state, team, "poor", np.flatnonzero(sampled), PROBES - _probes(state.journal.round, "poor"))
    if state.definition.humans.fill_in and (standing.tested.any() or not state.people.open.any()):
        labelled = checkable_items(state)
        rest = labelled[~sampled[labelled] & (state.people.open[labelled] == 0)]
        _probe(state, team, "fill_in", rest, len(rest) // LABELS_PER_PROBE - _probes(state.journal, "fill_in"))


def ask_probes(state: State, requests: RequestPlan, standing: AcceptanceSummary) -> int:
    """Ask for the trials that no contract has asked for, and count those that handing items to people waits for."""
    pending = pending_probes(state)
    sampled = pending[(state.dev | standing.tested)[pending]] if len(pending) else pending
    requests.review(sampled, np.zeros(len(sampled)))
    return int(requests.waiting(sampled).sum()) if standing.is_poor and standing.for_people.any() else 0


def read_journal(state: State) -> None:
    """Tell the opinions how this round's tests read them."""
    if team := state.team:
        team.opinions.reviewed = scope_of(state.journal) == "all"
        if team.opinions.reviewed or team.answered.ruled.any():
            team.opinions.dev = state.dev


def _try_samples(state: State, team: Team) -> None:
    overturned, is_tested = _overturned(state, team), tested_items(state).any()
    has_other_signs = bool(overturned or team.doubted) or scope_of(state.journal) == "fill_in"
    if overturned == {"test"} and not is_tested and not team.doubted:
        # The rule and the sample stay as they were fixed. A sample that passes on first answers passes on reviewed
        # ones too, so choosing between the two before the test is no second chance.
        _set_scope(state, "all", keep_plan=True)
    elif overturned - {"fill_in"} or (has_other_signs and not is_tested):
        _set_scope(state, "all")
    elif not is_tested:
        if not state.people.open[dev := working_dev(state)].any():
            _probe(state, team, "dev", dev, PROBES - _probes(state.journal.epoch, "dev"))
        if not _probes(state.journal.round, "poor"):
            others = np.flatnonzero((state.people.given > 0) & ~state.dev)
            _probe(state, team, "test", others, PROBES - _probes(state.journal.round, "test"))


def _follow_definition(state: State, is_new: bool) -> None:
    review = state.definition.humans.review
    if review == "always" and any(contract.accepts for contract in state.contracts):
        _set_scope(state, "all")
    elif review == "off":
        _set_scope(state, "none")
    if is_new and state.journal.last(ReviewSet) is None:
        state.journal.append(ReviewSet(scope="none"))


def _set_scope(state: State, scope: ReviewScope, keep_plan: bool = False) -> None:
    """Tests against reviewed labels and against first answers make different claims, so they never share a round."""
    before = scope_of(state.journal)
    if scope == before:
        return
    if "all" in (scope, before) and _has_planned(state) and not keep_plan:
        restart(state)
    state.journal.append(ReviewSet(scope=scope))
    read_journal(state)


def _follow_exclusions(state: State, team: Team) -> None:
    noted = state.journal.last(ExclusionsNoted)
    known = noted.count if noted else 0
    if known == len(team.exclusions):
        return
    changed = excluded_by(team.exclusions[:known]) ^ excluded_by(team.exclusions)
    pinned, tested = bool(active_pins(state.journal)), _ever_tested(state.journal)
    if _were_answered_since(team, tested, team.exclusions[known]):  # an undo no longer brings back the same test
        changed |= {exclusion.annotator for exclusion in team.exclusions[known:]}
    touched = {
        position
        for position, answers in team.answered.answers.items()
        if any(answer.annotator in changed and answer.value is not None for answer in answers)
    }
    if touched & tested:
        state.journal.extend([Unpinned()] * pinned)
        restart(state, fresh=pinned)
    elif not tested and _has_planned(state) and state.dev[list(touched)].any():
        restart(state)
    state.journal.append(ExclusionsNoted(count=len(team.exclusions)))


def may_yet_be_undone(state: State, stored: int) -> bool:
    """Whether all that follows the `stored` entries is a new round for an exclusion, and no tested label has changed.

    A pass that decides nothing need not store that round. An undo then finds the tests as they were, at no look.
    """
    new = Journal(state.journal[stored:])
    if state.team is None or not new.all(ExclusionsNoted) or {entry.cause for entry in new.all(Round)} != {"people"}:
        return False
    if not all(isinstance(entry, Round | Unpinned | DevDrawn | SetAside | ExclusionsNoted) for entry in new):
        return False
    before = Journal(state.journal[:stored])
    noted = before.last(ExclusionsNoted)
    return not _were_answered_since(
        state.team, _ever_tested(before), state.team.exclusions[noted.count if noted else 0]
    )


def _ever_tested(journal: Journal) -> set[int]:
    """The items that a standing result has read. A stream's outlives the rounds."""
    return {at for entry in (journal if active_pins(journal) else journal.round) for at in entry.tested_items}


def _were_answered_since(team: Team, positions: set[int], exclusion: Exclusion) -> bool:
    return any(answer.tick > exclusion.tick for at in positions for answer in team.answered.answers.get(at, ()))


def _follow_corrections(state: State, team: Team, standing: AcceptanceSummary) -> bool:
    """Plan anew for the owner's rulings on dev, unless the result is good. Returns whether it did.

    After a test that may cost a look, so each time takes as many new rulings as there were before.
    """
    ruled = np.flatnonzero(team.answered.ruled & (state.people.given > 0))
    rulings = sum(len(team.opinions.labels[at].rulings) for at in ruled[state.dev[ruled]].tolist()) if len(ruled) else 0
    noted = state.journal.last(CorrectionsNoted)
    known = noted.count if noted else 0
    if rulings <= known or (standing.tested.any() and rulings < 2 * known):
        return False
    if is_worth := _has_planned(state) and (not standing.is_met or standing.is_poor):
        restart(state)
    state.journal.append(CorrectionsNoted(count=rulings))
    return is_worth


def _has_planned(state: State) -> bool:
    """Whether a contract has decided anything in this round."""
    return not all(isinstance(entry, _OWN_ENTRIES) for entry in state.journal.round)


def _is_auto(state: State) -> bool:
    """Whether the study has yet to find out if its samples need review. One from before there was review never asks."""
    last = state.journal.last(ReviewSet)
    return state.definition.humans.review == "auto" and state.is_gated and last is not None and last.scope != "all"


def _overturned(state: State, team: Team) -> set[Stage]:
    """The stages at which a second opinion differed from the first answer."""
    labels, stages = team.opinions.labels, set[Stage]()
    for entry in state.journal.all(Probed):
        tried = (labels[at].opinions for at in entry.positions if at in labels)
        if any(len(each) > 1 and not team.opinions.agree(each[0][1], each[1][1]) for each in tried):
            stages.add(entry.stage)
    return stages


def _probes(journal: Journal, stage: Stage) -> int:
    return sum(len(entry.positions) for entry in journal.all(Probed) if entry.stage == stage)


def _probe(state: State, team: Team, stage: Stage, among: Ints, most: int) -> None:
    """Try second opinions on the lone answers that contradict the machine where it is surest."""
    if most <= 0:
        return
    answered, taken = team.answered, [at for entry in state.journal.all(Probed) for at in entry.positions]
    is_lone = (answered.given[among] == 1) & (answered.reviews[among] == 0) & ~answered.ruled[among]
    is_declared = np.isin(among, [at for entry in state.journal.all(Round) for at in entry.declared])
    among = state.one_of_each(among[is_lone & ~is_declared & state.corpus.live[among] & ~np.isin(among, taken)])
    found = compare(state, among)
    candidates = np.flatnonzero(found.differs & (found.likely_right() if stage == "fill_in" else True))
    keys = state.random_keys("tie")[found.positions[candidates]]
    surest = candidates[np.lexsort((keys, -found.confidence[candidates]))][:most]
    if len(surest):
        state.journal.append(Probed(positions=tuple(found.positions[surest].tolist()), stage=stage))
