"""A pass of the planner over a stored study: load its facts, decide, and store what follows."""

import numpy as np
from attrs import evolve

from ..contracts.driver import Decision, advance
from ..core.arrays import Ints
from ..core.codec import to_data, to_json
from ..core.records import LossPair, Todo, Work
from ..core.status import ContractResult
from ..planning.journal import Round
from ..planning.learning import is_learning, learner_of
from ..planning.pins import active_pins, retired_spans
from ..planning.review.policy import may_yet_be_undone
from ..planning.sharing.labels import count_shared
from ..planning.state import Mode
from .facts import Loaded, load, save_journal
from .items import load_corpus
from .ledger import Ledger
from .open_requests import sync_requests, wanted_requests
from .shared_labels import store_shared_labels
from .sharing import share
from .summary import (
    FIRST_ACCEPTED,
    PENDING,
    RECERT,
    RETIRED,
    RULE,
    Counts,
    load_counts,
    load_results,
    read_column,
    save_counts,
    write_column,
    write_note,
)
from .twins import find_twins

MOST_PASSES = 1000


def plan(ledger: Ledger, mode: Mode, pilot: int | None = None) -> Todo:
    find_twins(ledger)
    for _ in range(MOST_PASSES):
        if (todo := _one_pass(ledger, mode, pilot)) is not None:
            return todo
    raise AssertionError("each pass of the planner calls for another")


def _one_pass(ledger: Ledger, mode: Mode, pilot: int | None) -> Todo | None:
    """None if it has closed requests or shared answers, which another pass must take in."""
    head, corpus = ledger.head, load_corpus(ledger)
    was_planned = head.is_planned
    ledger.tick()
    head.plan_at = None
    loads = [load(ledger, schema, corpus) for schema in ledger.definition.schemas]
    counts = {schema: pair[0] for schema, pair in load_results(ledger).items()}
    decided: list[tuple[Loaded, Decision]] = []
    work, losses, fits = list[Work](), list[LossPair](), list[str]()
    again = False
    for loaded in loads:
        name, state = loaded.state.schema.name, loaded.state
        state.budget_left = _room(ledger, counts, name)
        unchecked = np.array(loaded.cache.unchecked, bool).reshape(len(state.tiers), len(state)) & corpus.live
        if is_learning(state):  # its earlier answers are replaced once it is frozen again
            unchecked[learner_of(state)] = False
        decision = advance(state, "hold" if unchecked.any() else mode, pilot)
        if loaded.values.unknown:  # it rests on losses that the client has yet to compute
            losses += loaded.values.unknown.values()
            if _is_outdated(ledger, loaded):
                suspend(ledger, name)
            continue
        if unchecked.any():
            decision = evolve(decision, wanted=unchecked, settled=False)
        elif decision.learning and decision.learning.fit_is_due:
            fits.append(name)
        decision, has_news = share(ledger, loaded, decision)
        again |= has_news
        _store_decisions(ledger, loaded, mode)
        decided.append((loaded, decision))
        work += _want(ledger, name, decision)
        own = counts.setdefault(name, Counts())
        own.open["calibration"], own.settled = int(decision.sample.counts.sum()), decision.settled
    room = _room(ledger, counts, None)
    settled = all(counts[loaded.state.schema.name].settled for loaded, _ in decided)
    later = {}
    for kind in ("fill_in", "audits"):
        for loaded, decision in decided:
            positions = _affordable(loaded, getattr(decision, kind), room, settled)
            later[loaded, kind], room = positions, room and room - len(positions)
    for loaded, decision in decided:
        own = counts[loaded.state.schema.name]
        wanted = wanted_requests(loaded, decision, later[loaded, "fill_in"], later[loaded, "audits"])
        again |= sync_requests(ledger, loaded, decision, wanted, own)
        _resolve(ledger, loaded, decision, own)
    if again:
        return None
    todo = Todo(work=work, losses=losses, fits=fits)
    head.todo = to_data(todo)
    head.mark_pass(decided=mode != "hold", was_planned=was_planned)
    if mode != "hold":
        head.pilot = pilot
    return todo


def _store_decisions(ledger: Ledger, loaded: Loaded, mode: Mode) -> None:
    if mode != "hold" or not may_yet_be_undone(loaded.state, len(loaded.facts.journal)):
        save_journal(ledger, loaded)


def suspend(ledger: Ledger, schema: str) -> None:
    """Stop acceptance at once, ahead of the planner's next pass."""
    counts = load_counts(ledger, schema)
    if any(counts.codes[FIRST_ACCEPTED:]):
        codes = np.frombuffer(read_column(ledger, schema, "resolution", 0, ledger.head.positions), "u1")
        write_column(ledger, schema, "resolution", np.minimum(codes, RECERT))
        counts.codes = [0, sum(counts.codes[RECERT:])] + [0] * len(counts.codes[FIRST_ACCEPTED:])
    write_note(ledger, schema, RULE, "", counts)
    counts.moved = {}
    results = [ContractResult.suspended(contract) for contract in ledger.definition.contracts_on(schema)]
    save_counts(ledger, schema, counts, {"contracts": to_data(results), "forecast": None})


def _is_outdated(ledger: Ledger, loaded: Loaded) -> bool:
    """Whether the stored results are of another cascade, or of other contracts, than the study's."""
    name, added = loaded.state.schema.name, loaded.new_entries
    stored = {result["id"] for result in load_results(ledger)[name][1]["contracts"]}
    renamed = stored != {contract.id for contract in ledger.definition.contracts_on(name)}
    return renamed or any(isinstance(entry, Round) for entry in added[:1])


def budget_left(ledger: Ledger, schema: str) -> int | None:
    """How many requests the budget lets a schema's samples have open."""
    return _room(ledger, {name: pair[0] for name, pair in load_results(ledger).items()}, schema)


def _room(ledger: Ledger, counts: dict[str, Counts], schema: str | None) -> int | None:
    """What the budget leaves for one schema's sample or, given None, for all that comes after the samples."""
    budget = ledger.definition.budgets.human_labels
    if budget is None:
        return None
    room = budget - sum(own.requested + own.skipped for own in counts.values())
    sharing = {contract.schema for contract in ledger.definition.contracts}
    for other in sharing - {schema}:
        own = counts.get(other, Counts())
        share = 0 if own.settled or schema is None else budget // len(sharing) - own.requested - own.skipped
        room -= max(own.open.get("calibration", 0), share)
    return max(0, room)


def _affordable(loaded: Loaded, positions: Ints, room: int | None, settled: bool) -> Ints:
    """Under a budget, the samples come first: until they are complete, no other request is added."""
    if room is None:
        return positions
    asked = np.isin(positions, [r.position for r in loaded.facts.unanswered if r.state == "open"])
    return np.concatenate([positions[asked], positions[~asked] if settled else positions[:0]])[:room]


def _want(ledger: Ledger, schema: str, decision: Decision) -> list[Work]:
    work = []
    for index, (tier, wanted) in enumerate(zip(ledger.definition.tiers.get(schema, ()), decision.wanted, strict=True)):
        write_column(ledger, schema, f"wanted {index}", wanted)
        if wanted.any():
            work.append(Work(schema, index, tier.name, int(wanted.sum())))
    return work


def _resolve(ledger: Ledger, loaded: Loaded, decision: Decision, counts: Counts) -> None:
    state, schema = loaded.state, loaded.state.schema.name
    tiers, unlabelled = ledger.definition.tiers.get(schema, ()), state.corpus.live & ~decision.human
    codes = np.where(decision.accepted >= 0, FIRST_ACCEPTED + 2 * decision.accepted + ~decision.certified, PENDING)
    gates = {contract.id for contract in state.contracts if contract.gates}
    if any(result.status == "stale" and result.id in gates for result in decision.results):
        before = np.frombuffer(read_column(ledger, schema, "resolution", 0, len(state)), "u1")
        codes[(codes == PENDING) & (before != PENDING)] = RECERT
    write_column(ledger, schema, "resolution", codes)
    slots = max(len(tiers), len(state.kept.tiers) if state.kept else 0)
    counts.sources = [tier.name for tier in tiers]
    counts.codes = np.bincount(codes[unlabelled], minlength=FIRST_ACCEPTED + 2 * slots).tolist()
    counts.moved = {}
    if state.kept:
        assumed, found = counts.by_source(), state.count_labels(np.where(unlabelled, decision.accepted, -1))
        counts.moved = {name: number - assumed.get(name, 0) for name, number in found.items()}
    retired = retired_spans(active_pins(state.journal), len(state), state.source_versions)
    write_note(ledger, schema, RETIRED, to_json(retired) if retired else "", counts)
    write_note(ledger, schema, RULE, to_json(decision.rule) if decision.rule else "", counts)
    counts.human, counts.shared = int((state.corpus.live & decision.human).sum()), count_shared(state, decision.human)
    store_shared_labels(ledger, state, decision.human, counts)
    counts.reached = [int((tier.known & state.corpus.live).sum()) for tier in state.tiers]
    counts.wanted = int(decision.wanted.sum())
    answered = counts.answered.get("calibration", 0)
    counts.milestone = answered + max(10, answered // 4)
    results = {"contracts": to_data(decision.results), "forecast": to_data(decision.forecast)}
    results["learning"] = to_data(decision.learning and decision.learning.status)
    results["budget_short"], results["pending_skipped"] = decision.budget_short, decision.pending_skipped
    results["team"] = to_data(decision.team)
    counts.doubted = sorted(state.team.doubted) if state.team else []
    results["answers_at_forecast"] = _answers_at_forecast(ledger, schema, results["forecast"], counts)
    save_counts(ledger, schema, counts, results)


def _answers_at_forecast(ledger: Ledger, schema: str, forecast: object, counts: Counts) -> int:
    """How many answers there were when this forecast was made. One forecast stands for all of a batch."""
    _, stored = load_results(ledger).get(schema, (None, {}))
    is_same = stored.get("forecast") == forecast
    return int(stored.get("answers_at_forecast", counts.requested)) if is_same else counts.requested
