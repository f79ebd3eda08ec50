"""The learning phase: people label batches for a learner until it is frozen, and only then may a test be drawn.

Every item that is asked for here is dev. So the learner may choose them in any way, and no look is spent. The client
fits the model: the planner says when a fit is due and what it may see, and notes what it concluded.
"""

from collections.abc import Sequence
from math import ceil
from typing import ClassVar

import numpy as np
from attrs import frozen

from ..core.arrays import Bools, Ints
from ..core.definition import Value
from ..core.digest import digest
from ..core.errors import InputError
from ..core.learning import Fit, Goal, Training, learner_index
from ..core.status import Forecast, LearningStatus
from .dev import add_dev, add_uniform_dev
from .journal import Entry, Journal, Round
from .requests import RequestPlan
from .rounds import keep_current, pinned_items, round_key, start_epoch
from .state import Mode, State, lowest

FIRST_BATCH = 50
POOL = 50_000
"""A larger study's learner chooses from a random sample of this many items, so that a refit takes no longer."""
MOST_REFITTED = 10_000
"""A stream's learner is fitted on its latest labels, up to this many."""
_RETRAINED = ("retry", "violation")
"""When testing starts over for these causes, so does the learning."""
_ENOUGH = 0.8
"""An explicit `certify` refits without the rest of a batch once this share of the labels is in."""


@frozen(kw_only=True)
class LearnerEntry(Entry):
    version: str
    """The learner's. Another version starts over, from all the labels so far."""


@frozen(kw_only=True)
class Fitted(LearnerEntry):
    """The learner was fitted on this many labels, and asked for more."""

    kind: ClassVar[str] = "fitted"

    labels: int
    machine_labels: int
    asked: int = 0
    consult: tuple[int, ...] = ()
    accepted_share: float | None = None
    forecast: Forecast | None = None


@frozen(kw_only=True)
class Frozen(LearnerEntry):
    """What the learner answers from. A label that is edited later stays as it is here."""

    kind: ClassVar[str] = "frozen"

    labelled: tuple[int, ...]
    values: tuple[Value, ...]
    epoch: int
    end: int
    """The pool is drawn from the positions before this one."""


@frozen(kw_only=True)
class Phase:
    """Where the learning stands after a pass of the planner."""

    tier: int
    status: LearningStatus
    forecast: Forecast | None = None
    waiting: int = 0
    """Items of the present batch that people have yet to label."""
    fit_is_due: bool = False


def learner_of(state: State) -> int | None:
    return learner_index(state.definition.tiers.get(state.schema.name, ()))


def is_learning(state: State) -> bool:
    """Whether the cascade has a learner that is not frozen, and some item that needs it."""
    if learner_of(state) is None or _frozen(state):
        return False
    return bool(_unpinned(state).any() or not state.corpus.live.any())


def has_test_labels(state: State) -> bool:
    """Whether people have labelled items that a test of this epoch may read, beyond a sample that the user declared."""
    labelled = (state.people.given > 0) & ~_untested(state)
    labelled[list(state.declared)] = False
    return bool(labelled.any())


def keep_rounds_current(state: State) -> None:
    """As `keep_current`. A learner that starts anew may use every label so far, so it needs a fresh test sample."""
    last = state.journal.last(Round)
    is_retrained = last and last.cause in _RETRAINED and state.journal.epoch.last(Frozen) and not is_learning(state)
    if last and is_retrained and last.key != round_key(state) and not has_test_labels(state):
        # Its new answers are part of this attempt, and no change of the user's.
        state.journal.append(Round(key=round_key(state), cause=last.cause, epoch=last.epoch))
    keep_current(state)
    if is_learning(state) and has_test_labels(state):
        start_epoch(state, "change")


def plan_learning(state: State, requests: RequestPlan, mode: Mode) -> Phase | None:
    """Ask for what the learner needs next. None if the cascade has no learner."""
    if (tier := learner_of(state)) is None:
        return None
    live = np.flatnonzero(_unpinned(state))
    if not is_learning(state):
        if tier == 1:  # it has all that it needs, and costs nothing
            requests.want(tier, live[state.tiers[0].known[live]])
        return Phase(tier=tier, status=learning_status(state))
    if mode != "hold" and not _entries(state):
        budget = len(live) if state.budget_left is None else state.budget_left + int(state.people.given.sum())
        add_uniform_dev(state, requests, min(FIRST_BATCH, ceil(len(live) / 4), ceil(budget / 3)), "pilot")
    requests.want_all(_consulted(state))
    waiting = len(state.one_of_each(np.flatnonzero(requests.counts)))
    is_complete = waiting <= (0 if mode in ("auto", "hold") else (1 - _ENOUGH) * _last_batch(state))
    has_begun = mode != "hold" or bool(_entries(state)) or bool(state.dev.any())
    others_are_done = not np.delete(requests.wanted, tier, axis=0).any()
    due = is_complete and has_begun and others_are_done and bool(len(live))
    last = _entries(state).last(Fitted)
    return Phase(
        tier=tier,
        status=learning_status(state),
        forecast=last.forecast if last else None,
        waiting=waiting,
        fit_is_due=due,
    )


def learning_status(state: State) -> LearningStatus:
    tier, entries = learner_of(state), _entries(state)
    assert tier is not None
    last = entries.last(Fitted) or Fitted(version="", labels=0, machine_labels=0)
    frozen = _frozen(state)  # a stream freezes its learner anew without asking for a batch
    return LearningStatus(
        source=state.sources[tier],
        labels=len(frozen.labelled) if frozen else last.labels,
        machine_labels=last.machine_labels,
        batches=_batches(state),
        accepted_share=last.accepted_share,
        frozen=not is_learning(state),
    )


def training_of(state: State, goal: Goal | None) -> Training:
    """What the learner may be fitted on now: the labels that no test can read, or those that it was frozen with."""
    tier, frozen, live = learner_of(state), _frozen(state), state.corpus.live
    if tier is None:
        raise InputError(f"schema {state.schema.name!r} has no learner")
    keys = state.random_keys("pool")
    if frozen:
        kept = [(at, value) for at, value in zip(frozen.labelled, frozen.values, strict=True) if live[at]]
        labelled, values = [at for at, _ in kept], [value for _, value in kept]
    else:
        positions = np.flatnonzero(_untested(state) & state.people.labelled & live)
        labelled = positions[np.argsort(keys[positions])].tolist()
        values = [state.values.final(position) for position in labelled]
    items = np.flatnonzero(live[: frozen.end] if frozen else _unpinned(state))
    items = items if len(items) else np.flatnonzero(live)
    pool, consulted = items[lowest(keys[items], POOL)], _consulted(state)
    others = sum(price for index, price in enumerate(state.prices) if index not in (0, tier))
    return Training(
        schema=state.schema.name,
        key=digest(_version(state), len(_entries(state)), labelled, values, state.cascade),
        labelled=labelled,
        values=values,
        consulted=consulted[live[consulted]].tolist(),
        pool=pool.tolist(),
        taken=pool[(_untested(state) | (state.people.labelled & (state.people.given == 0)))[pool]].tolist(),
        items=len(items),
        batches=_batches(state),
        goal=goal,
        budget_left=state.budget_left,
        call_price=others / state.definition.humans.usd_per_label,
        frozen=frozen is not None,
    )


def note_fit(state: State, fit: Fit) -> bool:
    """Put a fit's conclusion into the journal, unless it is out of date. Returns whether it was."""
    if not is_learning(state) or (training := training_of(state, None)).key != fit.key:
        return False
    if not set(training.pool).issuperset([*fit.ask, *fit.consult]):
        raise InputError("the learner named an item that is not in its pool")
    ask = np.setdiff1d(fit.ask, training.taken).astype(np.int64)
    requests = RequestPlan(state)
    still_open = np.flatnonzero(state.dev & (state.people.open > 0))
    requests.ask(still_open, state.dev_probability[still_open])
    fitted = Fitted(
        version=_version(state),
        labels=len(training.labelled),
        machine_labels=len(set(training.consulted).difference(training.labelled)),
        asked=add_dev(state, requests, ask, 1.0, "learning"),
        consult=tuple(sorted(set(fit.consult).difference(training.consulted))),
        accepted_share=fit.accepted_share,
        forecast=fit.forecast,
    )
    state.journal.append(fitted)
    if not (fitted.asked or fitted.consult):
        freeze(state, training.labelled, training.values)
    return True


def freeze(state: State, labelled: Sequence[int], values: Sequence[Value]) -> None:
    """Have the learner answer from these labels. Answers that it has given already stand."""
    epoch = state.journal.all(Round)[-1].epoch
    state.journal.append(
        Frozen(version=_version(state), labelled=tuple(labelled), values=tuple(values), epoch=epoch, end=len(state))
    )


def refit(state: State, growth: float) -> None:
    """For a stream: freeze the learner anew on the latest labels, once they have grown by this share.

    Only if every item keeps its answers. A contract that tests the cascade anew needs one learner that has seen none
    of its sample, so beside such a contract it is frozen just once, on dev.
    """
    if learner_of(state) is None or _unpinned(state).any():
        return
    last, may_see_all = _frozen(state), all(contract.pins_labels for contract in state.contracts)
    if last and not may_see_all:
        return
    labelled = np.flatnonzero(state.people.labelled & state.corpus.live & (_untested(state) | may_see_all))
    new = len(np.setdiff1d(labelled[-MOST_REFITTED:], last.labelled)) if last else 0
    if last is None or new >= max(FIRST_BATCH, growth * len(last.labelled)):
        found = [(at, state.values.final(at)) for at in labelled[-MOST_REFITTED:].tolist()]
        known = [(at, value) for at, value in found if value is not None]
        freeze(state, [at for at, _ in known], [value for _, value in known])


def _version(state: State) -> str:
    tier = learner_of(state)
    assert tier is not None
    return state.definition.tiers[state.schema.name][tier].version


def _entries(state: State) -> Journal:
    version = _version(state)
    return Journal(entry for entry in state.journal.all(LearnerEntry) if entry.version == version)


def _frozen(state: State) -> Frozen | None:
    """None once testing has started over, or one of its labels has been declared part of a test sample."""
    entries = _entries(state)
    last = entries[-1] if entries else None
    if not isinstance(last, Frozen):
        return None
    if any(entry.cause in _RETRAINED and entry.epoch > last.epoch for entry in state.journal.since(last).all(Round)):
        return None
    declared = state.declared
    leaked = np.intersect1d(declared, last.labelled).astype(np.int64) if declared else np.zeros(0, np.int64)
    return last if _untested(state)[leaked].all() else None


def _unpinned(state: State) -> Bools:
    return np.asarray(state.corpus.live & ~pinned_items(state))


def _untested(state: State) -> Bools:
    return state.dev | state.aside


def _consulted(state: State) -> Ints:
    return np.array([position for entry in _entries(state).all(Fitted) for position in entry.consult], np.int64)


def _batches(state: State) -> int:
    """The first, random batch counts too."""
    entries = _entries(state)
    fits = entries.since(entries.last(Frozen) if is_learning(state) else None).all(Fitted)
    return int(bool(fits) or state.dev.any()) + sum(bool(entry.asked) for entry in fits)


def _last_batch(state: State) -> int:
    return next((entry.asked for entry in reversed(_entries(state).all(Fitted)) if entry.asked), FIRST_BATCH)
