"""When a test is a new look, and which looks' results stand."""

from collections.abc import Sequence
from itertools import combinations, takewhile

import numpy as np
from attrs import evolve, frozen

from ...core.arrays import Bools, Floats, Ints
from ...planning.ranking import Placement, Ranking
from ...planning.requests import place
from .cell_tests import run_cell_tests
from .cells import Cell, CellKey, LookDesign
from .cohort import Cohort
from .entries import CellTest, Closed, CutTest, Drawn, Edited, Look, Restored

EDITED = "A test label was edited and adds an error. The result stands until its next test; certify tests it now."
SHRUNK = "Items were removed, edited or skipped, so fewer errors are allowed and less is accepted."
NEW_RULE = "Dev now picks another rule than the one tested. A retest tests that rule at the next look."


@frozen
class PassedTest:
    """The most lenient test that one cell passed."""

    look: Look
    cell: Cell
    count: CutTest


@frozen
class CertifiedRule:
    """A cohort's accepted set: a ranking, and how far down it each cell passed."""

    ranking: Ranking
    passes: tuple[PassedTest, ...]
    labelled_share: float = 1.0
    """The share of its cohort that it left to people, the samples included."""

    @property
    def cells(self) -> tuple[Cell, ...]:
        """Each cell's sequence, up to the certified cut."""
        return tuple(evolve(p.cell, cuts=tuple(c for c in p.cell.cuts if c <= p.count.cut)) for p in self.passes)

    @property
    def look(self) -> Look:
        return max((p.look for p in self.passes), key=lambda look: look.number)

    def accepts(self, placement: Placement) -> Bools:
        inside = [p.cell.holds(placement) & (placement.score <= p.count.cut) for p in self.passes]
        return np.asarray(np.any(inside, axis=0))


def is_worth_testing(cohort: Cohort, earlier: CertifiedRule, labels: float) -> bool:
    """Whether a late cohort that would take this many labels should be tested now, rather than wait for more items.

    One as large as all before it never waits, so a first cohort that was cheap by luck delays a test only so long.
    """
    usual = max(1.5 * earlier.labelled_share, earlier.labelled_share + 0.05)
    is_cheap = labels <= min(usual, (1 + earlier.labelled_share) / 2) * cohort.size
    return is_cheap or cohort.size >= cohort.state.corpus.live[: cohort.start].sum()


def standing(cohort: Cohort) -> list[Look]:
    """The looks whose results hold now, the current one first."""
    entries = cohort.entries
    looks = {look.number: look for look in entries.all(Look)}
    number = next((entry.number for entry in reversed(entries) if isinstance(entry, Look | Restored)), None)
    return [] if number is None else [looks[n] for n in (number, *looks[number].keeps)]


def certified(cohort: Cohort) -> CertifiedRule | None:
    looks = standing(cohort)
    best: dict[CellKey, PassedTest] = {}
    for look in reversed(looks):
        for trial in look.trials:
            key, count = trial.cell.key, _holding(cohort, trial)
            if count and (key not in best or count.cut > best[key].count.cut):
                best[key] = PassedTest(look, trial.cell, count)
    return CertifiedRule(looks[0].ranking, tuple(best.values())) if best else None


def has_shrunk(cohort: Cohort) -> bool:
    """Whether a test passed for more final labels than the cohort has left."""
    return any(_holding(cohort, trial) is not trial.passed for look in standing(cohort) for trial in look.trials)


def _holding(cohort: Cohort, trial: CellTest) -> CutTest | None:
    """The most lenient test that passed and still would: with `over: dataset`, fewer labels allow fewer errors."""
    held = list(takewhile(lambda c: c.passed and c.least_labels <= cohort.final_labels, trial.counts))
    return held[-1] if held else None


def make_look(
    cohort: Cohort,
    ranking: Ranking,
    step: LookDesign,
    placement: Placement,
    sample: Ints,
    number: int,
    by_cell: bool = True,
) -> Look | None:
    """Test a sample, given as indices of members. None if no test could run."""
    positions = cohort.members[sample]
    losses = cohort.state.values.losses(placement.tier[sample], positions)
    trials = run_cell_tests(cohort, placement, step.cells, sample, losses, number, by_cell)
    if not trials:
        return None
    return Look(
        start=cohort.start,
        end=cohort.end,
        number=number,
        levels=tuple(target.level(number) for target in cohort.targets),
        ranking=ranking,
        step=step,
        sample=tuple(positions.tolist()),
        losses=_stored(losses),
        trials=trials,
        dev=cohort.dev_digest(),
        explicit=cohort.explicit,
        by_cell=by_cell,
    )


def spend_look(
    cohort: Cohort, ranking: Ranking, step: LookDesign, placement: Placement, sample: Ints, earliest: int = 1
) -> Look | None:
    """Test a sample at the next look. A test that cannot run costs nothing."""
    look = make_look(cohort, ranking, step, placement, sample, max(earliest, cohort.next_look))
    if look:
        kept = [old for old in standing(cohort) if old.ranking == ranking and not _sees_more_errors(cohort, old)]
        # Only the steps of a schedule, which draw by cell, add to one another. Any other look replaces the result.
        kept = [old for old in kept if any(trial.passed for trial in old.trials) and not step.size]
        if _fit_together([trial.cell for each in (look, *kept) for trial in each.trials], cohort):
            look = evolve(look, keeps=tuple(old.number for old in kept))
        cohort.state.journal.append(look)
    return look


def new_labels(cohort: Cohort, sample: Ints) -> tuple[int, int]:
    """How many of a sample's labels the current look did not have, and how many it had."""
    positions, looks = cohort.members[sample], standing(cohort)
    pairs = zip(looks[0].sample, looks[0].losses, strict=True) if looks else ()
    tested = [position for position, loss in pairs if loss is not None]
    untested = positions[~np.isin(positions, tested) & (cohort.state.people.given[positions] > 0)]
    if looks:
        tiers = place(cohort.state, looks[0].ranking, untested).tier
        untested = untested[~np.isnan(cohort.state.values.losses(tiers, untested))]
    return len(untested), len(tested)


def follow_edits(cohort: Cohort) -> str | None:
    """Deal with test labels that were edited since their test. Returns a note if that has to wait."""
    state, looks = cohort.state, standing(cohort)
    if not looks:
        return None
    if not _is_unchanged(cohort, current := looks[0]):
        twins = (
            look
            for look in cohort.entries.all(Look)
            if (look.ranking, look.sample) == (current.ranking, current.sample) and _is_unchanged(cohort, look)
        )
        if twin := next(twins, None):
            state.journal.append(Restored(start=cohort.start, number=twin.number))
            looks = standing(cohort)
    current = looks[0]
    if (cohort.mode == "retest" and not _is_unchanged(cohort, current)) or _has_late_answers(cohort, current):
        _retest(cohort, current)
        return None
    if not any(_sees_more_errors(cohort, look) for look in looks) or not (cohort.explicit or certified(cohort)):
        return None
    labels = int((state.people.given[cohort.members] > 0).sum())
    first = cohort.entries.since(cohort.entries.last(Look)).last(Edited)
    if first is None:
        state.journal.append(first := Edited(start=cohort.start, labels=labels))
    coming = state.people.open[cohort.members].any()
    due = cohort.explicit or not coming or labels >= 1.25 * first.labels
    if not due or cohort.mode == "hold":
        return EDITED
    _retest(cohort, current)
    return None


def _has_late_answers(cohort: Cohort, look: Look) -> bool:
    """Whether `certify` finds answers that were missing at a schedule's last test. No further step would test them."""
    if not cohort.explicit or not cohort.entries.since(cohort.entries.last(Drawn)).last(Closed):
        return False
    return bool((np.isnan(np.array(look.losses, float)) & ~np.isnan(_losses_now(cohort, look))).any())


def _retest(cohort: Cohort, look: Look) -> None:
    placement = place(cohort.state, look.ranking, cohort.members)
    step = cohort.widen(look.step, placement)
    sample = cohort.prefix(cohort.sample(step, placement)[0], look.sample)
    if spend_look(cohort, look.ranking, step, placement, sample) is None:
        # Too little of the sample is left to test, and the old result is known to be too good: it falls.
        number, losses = cohort.next_look, _stored(_losses_now(cohort, look))
        levels = tuple(target.level(number) for target in cohort.targets)
        cohort.state.journal.append(evolve(look, number=number, levels=levels, losses=losses, trials=(), keeps=()))


def _losses_now(cohort: Cohort, look: Look) -> Floats:
    positions = np.array(look.sample, np.int64)
    return cohort.state.values.losses(place(cohort.state, look.ranking, positions).tier, positions)


def _stored(losses: Floats) -> tuple[float | None, ...]:
    return tuple(None if np.isnan(loss) else loss for loss in losses.tolist())


def _is_unchanged(cohort: Cohort, look: Look) -> bool:
    now, then = _losses_now(cohort, look), np.array(look.losses, float)
    return all(np.array_equal(target.wrong(now), target.wrong(then)) for target in cohort.targets)


def _sees_more_errors(cohort: Cohort, look: Look) -> bool:
    losses, placement = _losses_now(cohort, look), place(cohort.state, look.ranking, np.array(look.sample, np.int64))
    for trial in look.trials:
        for which, target in enumerate(cohort.targets):
            wrong = placement.score[trial.cell.holds(placement) & target.wrong(losses)]
            if any((wrong <= count.cut).sum() > count.errors[which] for count in trial.counts):
                return True
    return False


def _fit_together(cells: Sequence[Cell], cohort: Cohort) -> bool:
    """Whether several looks' cells may be accepted side by side: none overlap, and no allowance is spent twice."""
    allowances: dict[CellKey, float] = {}
    for cell in cells:
        allowances[cell.key] = max(cell.allowance, allowances.get(cell.key, 0.0))
    for (tier, classes), (other_tier, other_classes) in combinations(allowances, 2):
        same_tier = tier is None or other_tier is None or tier == other_tier
        if same_tier and (classes is None or other_classes is None or set(classes) & set(other_classes)):
            return False
    return sum(allowances.values()) <= 1 + 1e-9 or not any(target.over_dataset for target in cohort.targets)
