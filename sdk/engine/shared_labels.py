"""The final labels that items have from their twins, stored so that reading a page needs no other item's answers.

A note lists the distinct labels, and a column of four bytes an item says which is the item's, counted from 1.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import orjson

from ..core.definition import Value
from .ledger import Ledger, dumps
from .summary import Counts, load_counts, read_cells, read_column, read_note, write_column, write_note

if TYPE_CHECKING:
    from ..core.arrays import Bools
    from ..planning.state import State

LABELS, NUMBERS = "shared labels", "shared label numbers"
WIDTH = 4
FEW = 100


def store_shared_labels(ledger: Ledger, state: "State", human: "Bools", counts: Counts) -> None:
    """`human` marks the items that have a final label of people's."""
    import numpy as np

    from ..planning.sharing.labels import final_sources
    from ..planning.value_table import numbered

    schema, labels = state.schema.name, list[Value]()
    if state.sharing:
        positions, sources = final_sources(state, human)
        distinct, which = np.unique(sources, return_inverse=True)
        codes, labels = numbered([state.values.final(source) for source in distinct.tolist()])
        numbers = np.zeros(len(state), "<i4")
        numbers[positions] = 1 + codes[which]
        write_column(ledger, schema, NUMBERS, numbers.view("u1"))
    write_note(ledger, schema, LABELS, dumps(labels) if labels else "", counts)


def shared_label_numbers(ledger: Ledger, schema: str, counts: Counts, positions: Sequence[int]) -> list[int]:
    """For each item, its label's number, or 0 if it has none from a twin."""
    if not positions or not counts.notes.get(LABELS):
        return [0] * len(positions)
    if len(positions) <= FEW:
        cells = [WIDTH * position + byte for position in positions for byte in range(WIDTH)]
        content, offsets = bytes(read_cells(ledger, schema, NUMBERS, cells)), list(range(len(positions)))
    else:
        start = min(positions)
        content = read_column(ledger, schema, NUMBERS, WIDTH * start, WIDTH * (max(positions) + 1))
        offsets = [position - start for position in positions]
    return [int.from_bytes(content[WIDTH * offset : WIDTH * (offset + 1)], "little") for offset in offsets]


def read_shared_labels(ledger: Ledger, schema: str, positions: Sequence[int]) -> dict[int, Value]:
    """By index into `positions`."""
    counts = load_counts(ledger, schema) if ledger.head.copies else Counts()
    if not (mark := counts.notes.get(LABELS)):
        return {}
    known = ledger.recall((LABELS, schema))
    if known is None or known[0] != mark:
        ledger.remember((LABELS, schema), known := (mark, orjson.loads(read_note(ledger, schema, LABELS))))
    numbers = shared_label_numbers(ledger, schema, counts, positions)
    return {row: known[1][number - 1] for row, number in enumerate(numbers) if number}
