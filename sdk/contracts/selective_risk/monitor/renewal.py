"""When a stream gets a new rule, and which items that rule takes over."""

from typing import Any

import numpy as np
from attrs import evolve

from ....core.arrays import Ints
from ....core.digest import digest
from ....core.identity import accepting_terms
from ....planning.ranking import Ranking
from ....planning.requests import RequestPlan
from ....planning.rounds import task_key
from ....planning.standing_rule import StandingRule, to_spans
from ....planning.state import State, lowest
from ..entries import Look, Ranked
from ..stream_entries import StreamRule
from .claim import cover
from .rules import RECENT, Bands, Tables, choose_ranking, choose_tables, first_labels, horizon, is_shown_safe
from .stream import Stream, members_by_rule, stream_number

TRIED_ON = 300
"""A new cascade first answers this many of the latest labelled items, which shows where it goes wrong."""
ENOUGH_TRIED = 0.9
"""It does not wait for the last of them, whose calls may keep failing."""
WINDOWS = (2, 4, 8, 16)
"""A paused stream looks for a safe rule in this many times `first_labels` of its latest labels."""
PROBES, PAUSED_PROBES = 0.05, 0.25
"""Shares of the items that are not accepted, for studies whose fill-in gives no blind labels to learn from."""


def first_rule(state: State, start: int) -> StreamRule:
    return StreamRule(sources=state.source_versions, task=task_key(state), start=start, phase="learning")


def pause(stream: Stream, began: int) -> StreamRule:
    assert stream.current.rule
    rule = _standing(stream.state, stream.current.rule.ranking, ())
    paused = _successor(stream, phase="paused", rule=rule, learned_from=began)
    return evolve(paused, sources=stream.current.sources, ranked_on=stream.current.ranked_on)


def relearn(stream: Stream) -> StreamRule:
    """After a change of cascade, the items that people have yet to label wait for its first rule."""
    return _successor(stream, _unlabelled_since_pause(stream, 0), phase="learning")


def is_due(stream: Stream) -> bool:
    """Rules are renewed ever less often, since each new label changes less."""
    state, current = stream.state, stream.current
    if current.phase == "learning" or current.terms != _terms(state):
        return True
    undecided = stream.undecided
    if (~state.corpus.live[undecided] | state.people.labelled[undecided]).any():
        return True
    new_labels = _count_labels(state) - current.labels
    enough = first_labels(state) // 4 if current.phase == "paused" else max(10, min(current.labels // 50, 200))
    return new_labels >= enough or len(stream.members) > current.horizon


def next_rule(stream: Stream, requests: RequestPlan, may_decide: bool) -> StreamRule | None:
    """None while it lacks labels or predictions, which it asks for."""
    state, current = stream.state, stream.current
    labelled = _latest_labelled(stream)
    if current.phase == "learning" and not (_is_ready(stream, requests, labelled) and may_decide):
        return None
    population = _population(stream, labelled)
    ranking, ranked_on = _ranking(stream, labelled, population)
    ahead = horizon(state, len(stream), len(stream.undecided))
    bands, chosen = _choose(stream, Bands.of(state, ranking, labelled, population), ahead)
    planned: dict[str, Any] = {"rule": _standing(state, ranking, chosen.tables), "horizon": ahead}
    if not (bands and chosen.tables):
        return _successor(stream, phase="paused", ranked_on=ranked_on, **planned)
    resumes = current.phase == "paused" or stream.stop is not None
    since = int(bands.positions[0]) if resumes else current.learned_from
    return _successor(
        stream,
        _unlabelled_since_pause(stream, since),
        phase="accepting",
        chances=chosen.chances,
        tolerated=chosen.tolerated,
        learned_from=since,
        ranked_on=ranked_on,
        **planned,
    )


def _choose(stream: Stream, bands: Bands | None, ahead: int) -> tuple[Bands | None, Tables]:
    """The tables, and the labels that they rest on: after a pause, the shortest recent run that shows them safe."""
    state, claims = stream.state, cover(stream).claims
    if bands and stream.current.phase != "paused" and stream.stop is None:
        return bands, choose_tables(state, bands, claims, ahead)
    if bands:
        for count in sorted({min(len(bands.loss), size * first_labels(state)) for size in WINDOWS}):
            chosen = choose_tables(state, window := bands.latest(count), claims, ahead)
            if is_shown_safe(state, window, chosen):
                return window, chosen
    return None, Tables((), (), ())


def _is_ready(stream: Stream, requests: RequestPlan, labelled: Ints) -> bool:
    """Ask for what a cascade's first rule needs, and say whether it is in."""
    state, people = stream.state, stream.state.people
    tried = labelled[state.corpus.live[labelled]][-TRIED_ON:]
    # The more items a first rule decides on, the more labels it is worth.
    needed = max(first_labels(state), min(TRIED_ON, int(2.5 * len(stream.members) ** 0.5))) - len(tried)
    if needed > 0:
        pool = stream.members[(state.corpus.live & ~people.labelled & (people.skipped == 0))[stream.members]]
        # Requests that are open already stay, however many items arrive meanwhile.
        asked = pool[lowest(state.random_keys("probe")[pool] - (people.open[pool] > 0), needed)]
        requests.ask(asked, len(asked) / max(1, len(pool)))
        requests.want_all(np.r_[tried, asked])
        return False
    if _tested_ranking(state):
        return True
    requests.want_all(tried)
    return bool(len(_fully_answered(state, tried)) >= ENOUGH_TRIED * len(tried))


def _ranking(stream: Stream, labelled: Ints, population: Ints) -> tuple[Ranking, int]:
    """A cascade keeps its first ranking. A single source's is refitted as labels double, which costs no calls."""
    state, current = stream.state, stream.current
    dev = _fully_answered(state, labelled)
    kept = current.rule.ranking if current.rule else _tested_ranking(state)
    if kept and (len(state.tiers) > 1 or len(dev) < max(2 * current.ranked_on, first_labels(state))):
        return kept, current.ranked_on
    return choose_ranking(state, dev, population), len(dev)


def _tested_ranking(state: State) -> Ranking | None:
    """The first corpus's, if it is of this cascade."""
    entries = (entry for entry in reversed(state.journal.round) if isinstance(entry, Look | Ranked))
    return next((entry.ranking for entry in entries), None)


def _latest_labelled(stream: Stream) -> Ints:
    start = stream.current.learned_from
    return start + np.flatnonzero(stream.state.people.given[start:])[-RECENT:]


def _population(stream: Stream, labelled: Ints) -> Ints:
    """The latest items that this cascade has answered. People's items lean to the doubtful, so they come last."""
    state = stream.state
    own = next((rule for rule in reversed(stream.rules) if rule.sources != state.source_versions), None)
    start = stream.rules[stream.rules.index(own) + 1].start if own else 0
    start = max(min(start, stream.members.min(initial=start)), len(state) - RECENT)
    recent = start + np.flatnonzero(state.tiers[0].known[start:])
    return (
        recent if len(recent) >= first_labels(state) else np.union1d(recent, labelled[state.tiers[0].known[labelled]])
    )


def _fully_answered(state: State, positions: Ints) -> Ints:
    return positions[np.all([tier.known[positions] for tier in state.tiers], axis=0)]


def _unlabelled_since_pause(stream: Stream, start: int) -> Ints:
    """The items from this position on that went to people in the present pause, and still wait for them."""
    state, rules = stream.state, stream.rules
    first = max((index + 1 for index, rule in enumerate(rules) if rule.phase == "accepting"), default=0)
    if first == len(rules):
        return np.zeros(0, np.int64)
    positions = np.concatenate(members_by_rule(rules, len(state))[first:])
    waits = state.corpus.live & ~state.people.labelled & (state.people.skipped == 0)
    return np.asarray(positions[(positions >= start) & waits[positions]])


def _standing(state: State, ranking: Ranking, tables: tuple[Any, ...]) -> StandingRule:
    humans = state.definition.humans
    learns_anyway = humans.fill_in and not humans.verify
    with_fill_in, without = (0.0, PROBES) if tables else (PROBES, PAUSED_PROBES)
    return StandingRule(
        ranking=ranking,
        tables=tables,
        keys=f"stream {stream_number(state)}",
        probe_rate=with_fill_in if learns_anyway else without,
    )


def _successor(stream: Stream, also: Ints | None = None, **terms: Any) -> StreamRule:
    """A rule for all that is to come, for what is undecided, and `also` for some items that no rule has accepted."""
    state, undecided = stream.state, stream.undecided
    moot = ~state.corpus.live[undecided] | state.people.labelled[undecided]
    rule = evolve(
        first_rule(state, len(state)),
        spans=to_spans(undecided[~moot] if also is None else np.union1d(undecided[~moot], also)),
        dropped=to_spans(undecided[moot]),
        learned_from=stream.current.learned_from,
        labels=_count_labels(state),
        horizon=horizon(state, len(stream), len(undecided)),
        terms=_terms(state),
    )
    return evolve(rule, **terms)


def _count_labels(state: State) -> int:
    return int(np.count_nonzero(state.people.given))


def _terms(state: State) -> str:
    humans = state.definition.humans
    return digest(accepting_terms(state.contracts), humans.fill_in, humans.verify)
