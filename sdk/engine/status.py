"""A study's status, read from its summaries."""

from typing import Any

from attrs import astuple, evolve

from ..core.codec import from_data
from ..core.status import ContractResult, Forecast, LearningStatus, Range, SchemaStatus, Status
from ..core.team import TeamReport
from .ledger import Ledger
from .next_step import with_next_step
from .summary import FIRST_ACCEPTED, RECERT, Counts, load_results


def read_status(ledger: Ledger, name: str) -> Status:
    head, stored = ledger.head, load_results(ledger)
    schemas, found = {}, dict[str, ContractResult]()
    for schema in ledger.definition.schemas:
        counts, results = stored[schema.name]
        own = [from_data(result, ContractResult) for result in results["contracts"]]
        found |= {result.id: result for result in own}
        forecast = _current_forecast(results, counts)
        gates = (contract.id for contract in ledger.definition.contracts_on(schema.name) if contract.gates)
        blocked_by = tuple(gate for gate in gates if found[gate].status != "met")
        schemas[schema.name] = evolve(
            _schema_status(counts, blocked_by, forecast, head.items),
            pending_skipped=results.get("pending_skipped", counts.skipped),
            budget_short=results.get("budget_short", 0),
            team=_team(results, counts),
        )
        if learning := results.get("learning"):
            schemas[schema.name] = evolve(schemas[schema.name], learning=from_data(learning, LearningStatus))
    contracts = {contract.id: found[contract.id] for contract in ledger.definition.contracts}
    waits = any(head.todo.values())
    status = Status(
        name=name,
        items=head.items,
        schemas=schemas,
        contracts=contracts,
        open_requests=sum(sum(schema.open_requests.values()) for schema in schemas.values()),
        human_labels=sum(counts.requested for counts, _ in stored.values()),
        model_calls=head.calls,
        model_usd=head.usd,
        needs_run=waits or not head.is_planned,
        pilot=head.pilot,
        action="run",
        next_step="",
        tick=head.tick,
    )
    return with_next_step(status, ledger)


def _current_forecast(results: dict[str, Any], counts: Counts) -> Forecast | None:
    """The planner's last forecast, less the answers that have come since, and never less than the open requests."""
    if not results["forecast"]:
        return None
    forecast = from_data(results["forecast"], Forecast)
    since = counts.requested - results.get("answers_at_forecast", counts.requested)
    asked = float(sum(counts.open.values()))
    return evolve(forecast, labels=Range(*(max(asked, labels - since) for labels in astuple(forecast.labels))))


def _team(results: dict[str, Any], counts: Counts) -> TeamReport | None:
    team = from_data(results["team"], TeamReport) if results.get("team") else None
    return evolve(team or TeamReport(), passed_on=counts.passed_on) if counts.passed_on else team


def _schema_status(counts: Counts, blocked_by: tuple[str, ...], forecast: Forecast | None, items: int) -> SchemaStatus:
    certified, uncertified = counts.codes[FIRST_ACCEPTED::2], counts.codes[FIRST_ACCEPTED + 1 :: 2]
    return SchemaStatus(
        accepted=sum(certified),
        accepted_uncertified=sum(uncertified),
        human=counts.human,
        shared=counts.shared,
        pending=items - counts.human - sum(counts.codes[RECERT:]),
        pending_recert=counts.codes[RECERT],
        accepted_by_source=counts.by_source(),
        reached=dict(zip(counts.sources, counts.reached, strict=True)),
        open_requests={purpose: n for purpose, n in counts.open.items() if n},
        human_labels={purpose: n for purpose, n in counts.answered.items() if n},
        skipped=counts.skipped,
        predictions_wanted=counts.wanted,
        blocked_by=blocked_by,
        forecast=forecast,
    )
