"""All that a procedure may know when it chooses a rule and a sample: predictions and dev labels, never test labels."""

import math

import numpy as np
from attrs import frozen

from ...core.arrays import Bools, Floats, Ints
from ...core.definition import Schema
from ...planning.random_keys import generator
from ...planning.ranking import TierAnswers
from ...stats.exact import is_wrong, look_level
from .record import SelectiveRisk


@frozen(kw_only=True)
class Target:
    """What one `selective_risk` contract asks for."""

    error: float
    confidence: float = 0.9
    tolerance: float = 0.0
    over_dataset: bool = False

    @classmethod
    def of(cls, risk: SelectiveRisk, schema: Schema) -> "Target":
        tolerance, over_dataset = risk.tolerance_for(schema), risk.over == "dataset"
        return cls(error=risk.error, confidence=risk.confidence, tolerance=tolerance, over_dataset=over_dataset)

    def level(self, look: int) -> float:
        return look_level(self.confidence, look)

    def least_sample(self, look: int, cells: int = 1) -> float:
        """About how many labels a test needs if it finds no error."""
        return math.log(self.level(look) / cells) / math.log1p(-self.error)

    def wrong(self, losses: Floats) -> Bools:
        return is_wrong(losses, self.tolerance)


@frozen(kw_only=True, eq=False)
class Dev:
    """The dev labels that are in. They may come from other cohorts, and need not be a uniform sample."""

    tiers: tuple[TierAnswers, ...]
    """Every tier has answered every dev item."""
    loss: Floats
    """By tier and item; 1 for an abstention."""
    probability: Floats
    """Each item's inclusion probability; 1 if it was chosen outright or first labelled for another purpose."""

    def __len__(self) -> int:
        return len(self.probability)

    def wrong(self, target: Target) -> Bools:
        return target.wrong(self.loss)


@frozen(kw_only=True, eq=False)
class PlanningInputs:
    """One cohort's items outside dev, in an order drawn from the seed, so that any slice is a random sample."""

    tiers: tuple[TierAnswers, ...]
    """The first tier has answered every item; later ones, those that reached them."""
    ties: Floats
    """The tie-break random keys, which rise."""
    dev_keys: Floats
    dev: Dev
    dev_rounds: int
    """How many batches of dev the procedure has drawn for this cascade."""
    cohort_size: int
    """The cohort's items, dev and people's included: what `over: dataset` takes its share of."""
    labelled: int
    """How many of these items have a person's label already, as after a change of cascade."""
    targets: tuple[Target, ...]
    classes: int
    """How many classes the schema has, or 0."""
    per_class: bool
    pool_rare: bool = False
    """Whether the classes that are too rare for a test of their own may share one."""
    floor: float
    prices: tuple[float, ...]
    """Each tier's mean cost of an answer, in dollars."""
    usd_per_label: float
    dev_fraction: float | None
    budget_left: int | None
    """How many more labels the budget allows."""
    look: int
    """The number of the next look."""
    seed: int
    learner: int | None = None
    """The tier that was trained on dev, and answers it with held-out predictions."""

    def __len__(self) -> int:
        return len(self.ties)

    @property
    def has_confidence(self) -> bool:
        """Whether the first tier's confidences tell its answers apart at all."""
        return bool(len(self) and np.ptp(self.tiers[0].confidence))

    def generator(self, purpose: str) -> np.random.Generator:
        return generator(self.seed, "planner", purpose)


@frozen(eq=False)
class DevDraw:
    """Items of the planning inputs to add to dev."""

    index: Ints
    probability: Floats
