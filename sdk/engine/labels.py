"""Reading final labels, at a cost that depends on how many are read and not on the study's size."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import orjson
from sqlalchemy import bindparam

from ..core.arrays import Floats, Ints
from ..core.codec import from_data
from ..core.definition import Schema, Value
from ..core.errors import NotFoundError
from ..core.evidence import AnswerFact, CodedLabels, Provenance
from ..core.packed import packed
from ..core.records import LabelColumns, LabelPage
from ..planning.answered import human_labels
from ..planning.opinions import Opinions, PairLosses
from ..planning.pins import Sources
from .blocks import NEARBY, Source, answers_to
from .fact_cache import ANSWERS, answer_facts
from .facts import load_losses
from .items import latest, live_page
from .ledger import Ledger, mine
from .shared_labels import read_shared_labels
from .summary import FIRST_ACCEPTED, RETIRED, read_cells, read_column, read_note, status_of
from .tables import answers

_ANSWERS_BETWEEN = ANSWERS.where(
    mine(answers, schema=True), answers.c.position >= bindparam("start"), answers.c.position < bindparam("end")
)

MachineAnswers: TypeAlias = Callable[[int, Source, Ints], tuple[Ints, Floats]]
"""Gives the codes of a tier's labels for the items at some positions, and their confidences."""


def label_page(ledger: Ledger, after: int, limit: int) -> LabelPage:
    return labels_at(ledger, *live_page(ledger, after, limit))


def labels_of(ledger: Ledger, ids: Sequence[str]) -> LabelPage:
    """In the order added."""
    found = {item_id: item for item_id, item in latest(ledger, ids).items() if not item.removed}
    if unknown := [item_id for item_id in ids if item_id not in found]:
        more = f" (nor {len(unknown) - 1:,} more)" * (len(unknown) > 1)
        raise NotFoundError(f"there is no item {unknown[0]!r:.80}{more}")
    items = sorted(found.values(), key=lambda item: item.position)
    return labels_at(ledger, [i.position for i in items], [i.id for i in items], [i.row for i in items])


def reveals(ledger: Ledger, page: LabelPage) -> bool:
    """Whether reading this page shows a person's label that the study does not yet count as read."""
    return ledger.head.revealed < ledger.head.tick and any("human" in own.origins for own in page.labels.values())


def labels_at(ledger: Ledger, positions: list[int], ids: list[str], rows: list[str]) -> LabelPage:
    labels = {schema.name: label_columns(ledger, schema, positions) for schema in ledger.definition.schemas}
    return LabelPage(positions=positions, ids=ids, rows=rows, labels=labels, tick=ledger.head.tick)


def label_columns(ledger: Ledger, schema: Schema, positions: Sequence[int]) -> LabelColumns:
    """The labels of the items at these rising positions."""
    values: list[Value] = []

    def stored_answers(_: int, source: Source, at: Ints) -> tuple[Ints, Floats]:
        block = answers_to(ledger, schema.name, source, at)
        values.extend(block.values)
        return block.codes + len(values) - len(block.values), block.confidences

    return coded_labels(ledger, schema, np.array(positions, np.int64), stored_answers).columns(values)


def coded_labels(ledger: Ledger, schema: Schema, at: Ints, machine: MachineAnswers) -> CodedLabels:
    """As `label_columns`, with the machines' answers from `machine`."""
    provenances = [Provenance(status_of(code)) for code in range(FIRST_ACCEPTED)]
    resolutions = _codes(ledger, schema.name, at) if len(at) else at
    kinds, codes, confidences = resolutions.copy(), np.full(len(at), -1), np.zeros(len(at))
    tiers = resolutions // 2 - 1
    for cascade, rows in _cascades(ledger, schema.name, at, np.flatnonzero(tiers >= 0)):
        for tier, source in enumerate(cascade):
            own = rows[tiers[rows] == tier]
            codes[own], confidences[own] = machine(tier, source, at[own])
            kinds[own] = len(provenances) + resolutions[own] % 2
            statuses = (status_of(FIRST_ACCEPTED), status_of(FIRST_ACCEPTED + 1))
            provenances += [Provenance(status, "machine", source.name, source.version) for status in statuses]
    human = _peoples_labels(ledger, schema, at) if len(at) else {}
    kinds[list(human)], codes[list(human)] = len(provenances), range(len(human))
    return CodedLabels(
        provenances=[*provenances, Provenance("accepted", "human")],
        provenance_codes=packed(kinds),
        value_codes=packed(codes),
        confidences=packed(confidences),
        human=list(human.values()),
    )


def _peoples_labels(ledger: Ledger, schema: Schema, at: Ints) -> dict[int, Value]:
    """By index into `at`."""
    labels = human_labels(_answers(ledger, schema.name, at), ledger.head.excluded)
    computed = load_losses(ledger, schema) if any(item.reviews for item in labels.values()) else ()
    opinions = Opinions(labels, PairLosses(schema, computed), ledger.definition.tolerance(schema))
    rows = zip(np.searchsorted(at, list(labels)).tolist(), labels, strict=True)
    own = {row: opinions.final(position) for row, position in rows if at[row] == position}
    return own | read_shared_labels(ledger, schema.name, packed(at))


def _codes(ledger: Ledger, schema: str, at: Ints) -> Ints:
    start, end = int(at[0]), int(at[-1]) + 1
    if end - start > NEARBY * len(at):
        return np.array(read_cells(ledger, schema, "resolution", at.tolist()))
    return np.frombuffer(read_column(ledger, schema, "resolution", start, end), "u1")[at - start].astype(np.int64)


def _cascades(ledger: Ledger, schema: str, at: Ints, rows: Ints) -> Iterator[tuple[Sequence[Source], Ints]]:
    """Each cascade that labelled some of these rows, with those rows."""
    if not len(rows):
        return
    spans = orjson.loads(read_note(ledger, schema, RETIRED) or "[]")
    is_current = np.ones(len(rows), bool)
    bounds = np.searchsorted(at[rows], [span[:2] for span in spans]).tolist()
    for span, (low, high) in zip(spans, bounds, strict=True):
        if low < high:
            is_current[low:high] = False
            yield from_data(span[2], Sources), rows[low:high]
    yield ledger.definition.tiers.get(schema, ()), rows[is_current]


def _answers(ledger: Ledger, schema: str, at: Ints) -> list[AnswerFact]:
    runs = np.split(at, np.flatnonzero(np.diff(at) > NEARBY // 20) + 1)
    found = (ledger.run(_ANSWERS_BETWEEN, in_schema=schema, start=int(r[0]), end=int(r[-1]) + 1) for r in runs)
    return answer_facts([row for rows in found for row in rows])
