"""Which action a study's status asks for."""

from ..core.blocks import one_line
from ..core.codec import from_data
from ..core.records import Halt
from ..core.status import ContractResult, Status
from ..core.words import count, listed
from .calls import list_calls
from .ledger import Ledger

RECENT_CALLS = 20


def with_next_step(status: Status, ledger: Ledger) -> Status:
    head = ledger.head
    if not status.items:
        return status.asking("add_items")
    if any(head.todo.values()):
        return _while_a_run_is_needed(status, ledger)
    if status.pilot is not None:
        return status.asking("answer_pilot" if status.open_requests else "read_mistakes", status.open_requests)
    if not head.is_planned and (head.due or not status.open_requests):
        return status.asking("take_in_changes")
    return _while_asking(status) if status.open_requests else _when_nothing_is_asked(status, ledger)


def _while_a_run_is_needed(status: Status, ledger: Ledger) -> Status:
    wanted = sum(schema.predictions_wanted for schema in status.schemas.values())
    if not wanted:
        return status.asking("run")
    if ledger.head.halt is None:
        return status.asking("call_sources" if status.pilot is None else "finish_pilot", wanted)
    halt = from_data(ledger.head.halt, Halt)
    if halt.reason == "failures":
        return status.asking("mend_failures", wanted, halt.source, _last_failure(ledger, halt.source))
    return status.asking("raise_model_budget" if halt.reason == "budget" else "collect_batch", wanted, halt.source)


def _last_failure(ledger: Ledger, source: str) -> str:
    """From the call log, which holds no key. A source that pays for no call has nothing there."""
    recent = list_calls(ledger, max(0, ledger.head.calls - RECENT_CALLS), RECENT_CALLS)
    error = next((call.error for call in reversed(recent) if call.source == source and call.error), None)
    return f"The last error was: {one_line(error)[:200].rstrip('.')}." if error else "That run's report says why."


def _while_asking(status: Status) -> Status:
    if result := _out_of_reach(status):
        return status.asking("change_target", status.open_requests, result.id, result.next_step)
    if short := [schema for schema in status.schemas.values() if schema.budget_short and schema.blocked_by]:
        lacking = count(sum(schema.budget_short for schema in short), "label")
        names = listed(name for schema in short for name in schema.blocked_by)
        return status.asking("raise_budget_first", status.open_requests, names, lacking)
    if any(set(schema.open_requests) - {"audit"} for schema in status.schemas.values()):
        return status.asking("answer", status.open_requests)
    return status.asking("answer_audits" if _unlabelled(status) else "export_and_audit", status.open_requests)


def _out_of_reach(status: Status) -> ContractResult | None:
    """A contract that no more labels can meet, so that people are asked for every item in the machine's place."""
    for schema in status.schemas.values():
        by_hand = schema.open_requests.get("fill_in", 0) + schema.open_requests.get("verify", 0)
        if not by_hand or "calibration" in schema.open_requests or schema.accepted_uncertified:
            continue
        asks_for_all = by_hand + schema.skipped >= schema.unlabelled
        for result in (status.contracts[name] for name in schema.blocked_by):
            if result.status == "infeasible" or asks_for_all:
                return result
    return None


def _when_nothing_is_asked(status: Status, ledger: Ledger) -> Status:
    definition, unlabelled = ledger.definition, _unlabelled(status)
    unmet = next((result for result in status.contracts.values() if result.status != "met"), None)
    if not definition.contracts:
        return status.asking("add_contract")
    streams = (status.contracts[contract.id] for contract in definition.contracts if contract.pins_labels)
    if stopped := next((result for result in streams if result.status == "violated"), None):
        return status.asking("meet_contract", name=stopped.id, advice=stopped.next_step)
    if not unlabelled:
        return status.asking("export")
    if not any(contract.accepts for contract in definition.contracts):
        if unmet:
            return status.asking("meet_contract", name=unmet.id, advice=unmet.next_step)
        return status.asking("export_estimates")
    skipped, budget = sum(schema.skipped for schema in status.schemas.values()), definition.budgets.human_labels
    if budget is not None and status.human_labels + skipped >= budget:
        return status.asking("raise_budget", unlabelled)
    if not definition.humans.fill_in:
        return status.asking("turn_on_fill_in", unlabelled)
    if sum(schema.pending_skipped for schema in status.schemas.values()) >= unlabelled:
        return status.asking("answer_skipped", unlabelled)
    if unmet:
        return status.asking("unblock_labels", unlabelled, advice=unmet.next_step)
    return status.asking("certify_late_items", unlabelled)


def _unlabelled(status: Status) -> int:
    return sum(schema.unlabelled for schema in status.schemas.values())
