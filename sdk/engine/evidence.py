"""A study's facts as plain records, and its final labels at the same moment."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from ..core.arrays import Floats, Ints
from ..core.definition import Schema
from ..core.evidence import CodedLabels, CodedPredictions, Evidence, SchemaEvidence
from ..core.packed import PackedValues, packed
from ..planning.predicted import PredictionBlock
from ..planning.ranking import ABSTAINED
from .annotators import list_annotators
from .blocks import Source, kept_blocks, stored_probabilities
from .fact_cache import ANSWERS, FactCache, answer_facts, current_facts
from .facts import load_journal, load_losses, load_requests
from .items import load_history
from .labels import MachineAnswers, coded_labels
from .ledger import Ledger, mine
from .tables import answers

_Answers = tuple[Source, PredictionBlock]


def evidence(ledger: Ledger, name: str) -> Evidence:
    return Evidence(
        name=name,
        definition=ledger.definition,
        items=load_history(ledger),
        schemas={schema.name: _schema_evidence(ledger, schema) for schema in ledger.definition.schemas},
        annotators=list_annotators(ledger),
        exclusions=ledger.head.exclusion_facts,
        tick=ledger.head.tick,
    )


def final_labels(ledger: Ledger, facts: Evidence) -> dict[str, CodedLabels]:
    """Every item's final label, with a machine's as its code in the evidence."""
    live = np.flatnonzero(np.logical_not(facts.items.removed))
    return {
        schema.name: coded_labels(ledger, schema, live, _lookup(facts.schemas[schema.name], len(facts.items.ids)))
        for schema in ledger.definition.schemas
    }


def _lookup(facts: SchemaEvidence, size: int) -> MachineAnswers:
    def answers_of(tier: int, _: Source, positions: Ints) -> tuple[Ints, Floats]:
        codes, confidences = np.full(size, ABSTAINED), np.zeros(size)
        for given in (*facts.predictions[tier : tier + 1], *(facts.kept[tier] if tier < len(facts.kept) else ())):
            at = np.asarray(given.positions, np.int64)
            codes[at], confidences[at] = given.codes, given.confidences
        return codes[positions], confidences[positions]

    return answers_of


def _schema_evidence(ledger: Ledger, schema: Schema) -> SchemaEvidence:
    cache = current_facts(ledger, schema)
    values, present, kept = _machine_answers(ledger, schema, cache)
    facts = SchemaEvidence(
        values=values,
        predictions=present,
        kept=kept,
        revisions=list(cache.revisions),
        requests=load_requests(ledger, schema.name),
        answers=answer_facts(ledger.run(ANSWERS.where(mine(answers, schema=True)), in_schema=schema.name).all()),
        journal=load_journal(ledger, schema.name),
        losses=load_losses(ledger, schema),
        revealed=ledger.head.revealed,
    )
    return _with_probabilities(ledger, schema, facts)


def _machine_answers(
    ledger: Ledger, schema: Schema, cache: FactCache
) -> tuple[PackedValues, list[CodedPredictions], list[list[CodedPredictions]]]:
    """The values, the present cascade's answers, and those that items keep from earlier ones."""
    predicted, present = cache.predicted, list[_Answers]()
    tiers = ledger.definition.tiers.get(schema.name, ())
    for tier, given, price in zip(tiers, predicted.tiers, predicted.prices, strict=True):
        at = np.flatnonzero(given.known)
        present.append((tier, PredictionBlock(at, given.label[at], (), given.confidence[at], price * len(at))))
    table, kept = predicted.table, kept_blocks(ledger, schema.name, cache.retired)
    for by_source in kept:
        for index, (source, block) in enumerate(by_source):
            table, codes = table.coded(block.values, block.codes)
            by_source[index] = source, evolve(block, codes=codes, usd=0.0)
    used = [block.codes for own in (present, *kept) for _, block in own]
    values, new_codes = _in_order_of_use(table.values, [np.arange(len(schema.classes)), *used])

    def record(source: Source, block: PredictionBlock) -> CodedPredictions:
        return CodedPredictions(
            source=source.name,
            version=source.version,
            positions=packed(block.positions),
            codes=packed(new_codes[block.codes]),
            confidences=packed(block.confidences),
            usd=block.usd,
        )

    return values, [record(*pair) for pair in present], [[record(*pair) for pair in own] for own in kept]


def _in_order_of_use(values: PackedValues, codes: Sequence[Ints]) -> tuple[PackedValues, Ints]:
    """Only the values in use, in an order that is the same in every process, and each old code's new one."""
    used = np.concatenate(codes)
    used = used[used != ABSTAINED]
    first_use = np.full(len(values), len(used))
    np.minimum.at(first_use, used, np.arange(len(used)))
    order = np.argsort(first_use, kind="stable")[: np.count_nonzero(first_use < len(used))]
    new_codes = np.full(len(values) + 1, ABSTAINED)  # the last is that of an abstention
    new_codes[order] = np.arange(len(order))
    is_unchanged = np.array_equal(order, np.arange(len(values)))
    return values if is_unchanged else PackedValues().extended(values[code] for code in order.tolist()), new_codes


def _with_probabilities(ledger: Ledger, schema: Schema, facts: SchemaEvidence) -> SchemaEvidence:
    """Few contracts read probabilities: all of them for sampled items, or those of a few labels for every item."""
    asked = {request.position for request in facts.requests if request.purpose == "calibration"}
    asked |= {answer.position for answer in facts.answers if answer.blind}
    contracts = ledger.definition.contracts_on(schema.name)
    whole = asked if any(contract.reads_probabilities for contract in contracts) else set()
    ranked = {label for contract in contracts for label in contract.ranked_labels(schema)}
    if not (whole or ranked):
        return facts
    probabilities = stored_probabilities(ledger, schema.name)

    def with_needed(tier: int, given: CodedPredictions) -> CodedPredictions:
        positions = np.asarray(given.positions if ranked else list(whole), np.int64)
        needed = {
            position: shares if position in whole else {label: shares[label] for label in shares if label in ranked}
            for position, shares in probabilities(tier, positions)
        }
        return evolve(given, probabilities=list(map(needed.get, given.positions))) if needed else given

    return evolve(facts, predictions=[with_needed(tier, given) for tier, given in enumerate(facts.predictions)])
