"""The schedule of looks: its cells, and for each step their cuts and sample sizes. It is fixed before any is drawn."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from ....core.status import Forecast
from ....planning.ranking import ALWAYS, Placement
from ..cells import Cell, LookDesign
from ..inputs import PlanningInputs
from .model import DRAWS, TierModel, fit
from .power import RankedItems, least_sample
from .prospects import explain_no_test, forecast_from
from .search import CellPlan, search

_CUTS = 160
_LEAST_CHANCE = 0.08
"""A cell that passes in fewer draws than this is not tested, and takes no share of the level."""


@frozen
class LookSchedule:
    """Step j is tested at the inputs' look + j. With no steps, no test is worth its labels."""

    steps: tuple[LookDesign, ...]
    forecast: Forecast
    reason: str
    """What a user should know of the plan, if anything."""


@frozen(eq=False)
class _Part:
    cell: Cell
    ranked: RankedItems
    plan: CellPlan

    def at(self, step: int, cuts: int) -> Cell:
        """A cell whose own schedule is shorter stays on its last look."""
        look = self.plan.looks[min(step, len(self.plan.looks) - 1)]
        scores = np.unique(self.ranked.scores[np.r_[look.start, self.ranked.marks(look.start, look.end, cuts)] - 1])
        size = math.ceil(look.rate * look.end - 1e-6)
        return evolve(self.cell, cuts=tuple(scores.tolist()), size=size, allowance=self.ranked.allowance)


def schedule_looks(
    inputs: PlanningInputs, placement: Placement, within: tuple[Cell, ...] | None = None
) -> LookSchedule:
    """Plan the looks. For a late cohort, `within` holds the certified cells, whose last cuts are not to be passed."""
    models = fit(inputs, placement)
    parts = _parts(inputs, placement, models, within, len(inputs))
    if within and sum(p.plan.accepted.mean() - p.plan.looks[0].rate * p.plan.looks[0].end / 2 for p in parts) <= 0:
        return LookSchedule(
            (), forecast_from(inputs, np.zeros(DRAWS), len(inputs))[0], "They are too few to be worth a test."
        )
    depth, cuts = max((len(part.plan.looks) for part in parts), default=0), _CUTS // math.isqrt(len(parts) or 1)
    steps = tuple(LookDesign(cells=tuple(part.at(step, cuts) for part in parts)) for step in range(depth))
    if within and steps:
        # If a small sample leaves the first cut too few labels to pass, the last cut can still be tested on all.
        steps += (LookDesign(cells=tuple(evolve(cell, cuts=cell.cuts[-1:]) for cell in steps[-1].cells)),)
    return LookSchedule(steps, *_prospects(inputs, placement, models, parts, len(inputs)))


def forecast_schedule(
    sample: PlanningInputs, placement: Placement, models: Sequence[TierModel], items: int
) -> tuple[Forecast, str]:
    """The forecast and the reason of a schedule for `items`, of which the inputs are a sample."""
    return _prospects(sample, placement, models, _parts(sample, placement, models, None, items), items)


def _parts(
    inputs: PlanningInputs,
    placement: Placement,
    models: Sequence[TierModel],
    within: tuple[Cell, ...] | None,
    items: int,
) -> list[_Part]:
    """The cells that are worth testing, largest first, each with its plan."""
    weight = items / max(len(inputs), 1)
    cells = within or _partition(inputs, placement, weight)
    cells = tuple(cell for cell in cells if inputs.pool_rare or len(cell.classes or ()) <= 1)
    ranked_cells = [(cell, RankedItems.of(placement, cell.covers(placement))) for cell in cells]
    ranked_cells = sorted((pair for pair in ranked_cells if len(pair[1])), key=lambda pair: -len(pair[1]))
    # Labels that people gave before the cascade or the budget changed are mostly test labels, and serve again.
    budget_left = math.inf if inputs.budget_left is None else inputs.budget_left + inputs.labelled
    while len(ranked_cells) > 1 and budget_left < 1.5 * len(ranked_cells) * least_sample(inputs, len(ranked_cells)):
        ranked_cells.pop()
    total, parts = sum(len(ranked) for _, ranked in ranked_cells), []
    for cell, ranked in ranked_cells:
        ranked = evolve(ranked, weight=weight, allowance=math.floor(1e9 * len(ranked) / total) / 1e9)
        plan = search(inputs, placement, models, ranked, len(ranked_cells), np.floor(budget_left / len(ranked_cells)))
        if (plan.accepted > 0).mean() >= _LEAST_CHANCE:
            parts.append(_Part(cell, ranked, plan))
    return parts


def _prospects(
    inputs: PlanningInputs, placement: Placement, models: Sequence[TierModel], parts: Sequence[_Part], items: int
) -> tuple[Forecast, str]:
    if not parts:
        return explain_no_test(inputs, placement, models, items)
    return forecast_from(inputs, np.sum([part.plan.accepted for part in parts], axis=0), items)


def _partition(inputs: PlanningInputs, placement: Placement, weight: float) -> tuple[Cell, ...]:
    """One cell; or one for each class that has enough items for a test, and one for the rarer classes together."""
    if not inputs.per_class:
        return (Cell(cuts=(ALWAYS,)),)
    counts = np.bincount(placement.label[np.isfinite(placement.score)], minlength=inputs.classes) * weight
    order, own = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist(), 0
    margin = 4 if inputs.pool_rare else 1.5  # without pooling, a class that has no test goes to people whole
    while own < len(order) and counts[order[own]] >= margin * least_sample(inputs, min(own + 2, len(order))):
        own += 1
    groups = [(label,) for label in sorted(order[:own])] + [tuple(sorted(order[own:]))]
    return tuple(Cell(classes=group, cuts=(ALWAYS,)) for group in groups if group)
