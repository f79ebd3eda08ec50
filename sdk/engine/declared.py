"""A calibration sample that the user drew, and declares to be random."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import ConflictError, InputError
from ..planning.journal import Round
from ..planning.rounds import declare_sample
from ..planning.state import State
from .facts import load, save_journal
from .ledger import Ledger

REFUSAL_LEVEL = 0.001
"""The chance that a truly random sample is refused, for each of the two comparisons."""


def declare(ledger: Ledger, schema: str, positions: Sequence[int]) -> None:
    loaded = load(ledger, ledger.definition.schema(schema))
    state, positions = loaded.state, sorted(set(positions))
    if any(entry.declared == tuple(positions) for entry in state.journal.all(Round)):
        return
    if not state.tiers or not state.tiers[0].known[state.corpus.live].all():
        raise ConflictError("a declared sample is compared with the predictions for all items; run the study first")
    if difference := _difference(state, positions):
        raise InputError(
            f"these {len(positions):,} items are not a random sample of the study's: {difference}. "
            "Nothing was stored. They can be added as ordinary labels, which do not certify"
        )
    declare_sample(state, positions)
    save_journal(ledger, loaded)


def _difference(state: State, positions: Sequence[int]) -> str | None:
    """How the first tier's answers to the sample plainly differ from its answers to the rest, if they do."""
    from scipy.stats import hypergeom, ks_2samp

    first, inside = state.tiers[0], np.zeros(len(state), bool)
    inside[list(positions)] = True
    rest = state.corpus.live & ~inside
    if not rest.any():
        return None
    here, there = first.confidence[inside], first.confidence[rest]
    if ks_2samp(here, there, method="asymp").pvalue < REFUSAL_LEVEL:
        return f"their confidences differ (median {np.median(here):.3g}, against {np.median(there):.3g} for the rest)"
    for code, name in enumerate(state.schema.classes):
        found, total = int((first.label[inside] == code).sum()), int((first.label[state.corpus.live] == code).sum())
        law = hypergeom(len(here) + len(there), total, len(here))
        if min(law.cdf(found), law.sf(found - 1)) < REFUSAL_LEVEL / (2 * len(state.schema.classes)):
            overall = total / (len(here) + len(there))
            return f"{found / len(here):.0%} of them are predicted {name!r}, against {overall:.0%} of all items"
    return None
