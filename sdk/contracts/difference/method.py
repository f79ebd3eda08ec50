"""`difference`: one interval, from a sample of a set size or from one that grows in stages until it decides."""

import math
from functools import cached_property

import numpy as np
from attrs import asdict, evolve

from ...core.arrays import Bools, Floats, Ints
from ...core.codec import to_data
from ...core.words import listed
from ...stats.sequential import stage_level, stage_sizes
from ...stats.survey import Estimate
from ...stats.two_systems import TwoSystems
from ..estimating.entries import Finding, scope_of
from ..estimating.method import Group, Method, Sizes
from ..estimating.outcomes import NumericEncoding
from ..estimating.removals import holding_both, missing_note, removed_after_asking, removed_note, still_counted
from .design import PairedDesign, units_of
from .metrics import DifferenceMetrics, Verdict
from .record import LEAST_LABELS, PLAIN_LABELS, Difference

TOO_FEW = "There are too few labels for an interval."


class DifferenceMethod(Method[Difference]):
    is_test = False

    @cached_property
    def outcomes(self) -> NumericEncoding:
        return NumericEncoding(self.state.schema, mean=self.contract.label is None)

    @cached_property
    def sides(self) -> Ints:
        """By position: 0 for the baseline, 1 for the candidate and -1 for any other system."""
        side = {self.contract.baseline.strip(): 0, self.contract.candidate.strip(): 1}
        column = self.state.corpus.groups[self.contract.by][: self.population.end]
        return np.array([side.get(value, -1) for value in column], np.int64)

    @cached_property
    def design(self) -> PairedDesign:
        state, ever = self.state, np.flatnonzero(self.sides >= 0)
        unit, random_key = units_of(state, self.contract, ever, self.sides[ever] == 1)
        live = state.corpus.live[ever]
        chosen = live | np.isin(ever, removed_after_asking(state, ever[~live]))
        positions, unit = ever[chosen], np.unique(unit[chosen], return_inverse=True)[1]
        machine = self.outcomes.of_machine(state, self.delivered).take(positions)
        judged = machine.outcomes[machine.label, self._row] if machine.score is None else machine.score
        judged = np.where(machine.label < 0, np.nan, judged)
        systems = TwoSystems(self.sides[positions] == 1, unit, judged, machine.confidence)
        weight = systems.weights(machine.weights(state.definition.humans.sampling))
        return PairedDesign(positions, live[chosen], systems, random_key[chosen], weight[unit])

    @property
    def groups(self) -> dict[str, Group]:
        return {"": self.design.group}

    @property
    def has_target(self) -> bool:
        return self.contract.margin is not None

    def obstacle(self) -> Finding | None:
        contract, present = self.contract, self.sides[self.members]
        absent = [name for side, name in enumerate((contract.baseline, contract.candidate)) if side not in present]
        if not absent:
            return None
        column = self.state.corpus.groups[contract.by]
        values = listed(map(repr, sorted({column[position] for position in self.members.tolist()})))
        detail = f"No item has {absent[0]!r} in the column {contract.by!r}, whose values are {values}."
        return Finding(status="insufficient", detail=detail, advice="Add that system's items, or correct its name.")

    def first_sizes(self) -> Sizes:
        size = self._stages[0] if self.has_target else self.contract.labels or PLAIN_LABELS
        return {"": self.design.whole_units(size)}

    def reads(self, sizes: Sizes) -> tuple[object, ...]:
        tiers = np.bincount(self.delivered.tier[self.design.positions] + 1).tolist()
        scope = scope_of(self.state, self.contract, self.population)
        return *super().reads(sizes), scope, tiers, self.state.definition.humans.sampling

    def measure(self, sizes: Sizes, look: int, final: bool) -> Finding:
        size, alpha, first = sizes[""], 1 - self.contract.confidence, self.first_sizes()
        if self.has_target:
            return self._at_last_stage(size, alpha)
        if size < min(LEAST_LABELS, len(self.design.group)):
            return Finding(status="insufficient", detail=TOO_FEW, grow_to=first)
        finding = evolve(self._finding(size, alpha)[0], grow_to=first)
        if final:
            return evolve(finding, status="met")
        # A gate that could pass on each batch of labels in turn would get many tries.
        return Finding(status="insufficient", detail="The interval waits for the whole sample.", grow_to=first)

    def _at_last_stage(self, size: int, alpha: float) -> Finding:
        """Labels beyond the last complete stage wait, since only the stages' intervals hold together."""
        stage, population = sum(each <= size for each in self._stages) - 1, len(self.design.group)
        if stage < 0:
            return Finding(status="insufficient", detail=TOO_FEW, grow_to=self.first_sizes())
        size, margin = self._stages[stage], self.contract.margin or 0.0
        finding, metrics = self._finding(size, stage_level(alpha, population, stage))
        if metrics.verdict != "undecided":
            return evolve(finding, status="met")
        reach, unknown = (metrics.high - metrics.low) / 2, self._missing_reach(size)
        if unknown > max(margin, abs(metrics.estimate), reach / 2) or size == population:
            detail = f"{finding.detail} The missing answers alone leave it undecided."
            advice = "Have someone else label the skipped items, or raise the margin."
            return evolve(finding, status="infeasible", detail=detail, advice=advice)
        needed = size * (reach / max(abs(metrics.estimate), margin - abs(metrics.estimate), reach / 4)) ** 2
        following = self._stages[stage + 1]
        return evolve(finding, items_needed=min(population, max(following, math.ceil(needed))), grow_to={"": following})

    def _finding(self, size: int, alpha: float) -> tuple[Finding, DifferenceMetrics]:
        contract, design, rate = self.contract, self.design, self.design.group.order.rate(size)
        drawn = design.keys < rate
        found, restored = self._estimate(design.live, rate, alpha), self._restored(drawn, size)
        if restored.any():
            found = holding_both(found, self._estimate(design.live | restored, rate, alpha), math.inf)
        low, high = self.outcomes.span
        found, sampled = found.times(high - low), design.positions[drawn & design.live]
        metrics = DifferenceMetrics(
            baseline=contract.baseline,
            candidate=contract.candidate,
            label=contract.label,
            confidence=contract.confidence,
            margin=contract.margin,
            verdict=self._verdict(found),
            **asdict(found, recurse=False),
            items=len(design.group),
            pairs=int(design.among(design.live).is_pair.sum()),
            sampled=len(sampled),
            missing=int(np.isnan(self._seen(sampled)).sum()),
        )
        notes = [removed_note(int(restored.sum()))] if restored.any() else []
        if metrics.missing:
            notes.append(missing_note(metrics.missing, "the interval"))
        if contract.pair and not metrics.pairs:
            notes.append(f"No value of {contract.pair!r} has items of both systems, so nothing is paired.")
        detail = _detail(contract, metrics)
        return Finding(status="insufficient", detail=detail, notes=tuple(notes), metrics=to_data(metrics)), metrics

    def _estimate(self, chosen: Bools, rate: float, alpha: float) -> Estimate:
        design, systems = self.design, self.design.among(chosen)
        drawn, seen = design.keys[chosen] < rate, np.full(int(chosen.sum()), np.nan)
        seen[drawn] = self._seen(design.positions[chosen][drawn])
        is_drawn, probability = np.zeros(systems.units, bool), np.ones(systems.units)
        is_drawn[systems.unit], probability[systems.unit] = drawn, np.minimum(1, rate * design.weight[chosen])
        return systems.estimate(is_drawn, probability, seen, alpha)

    def _restored(self, drawn: Bools, size: int) -> Bools:
        """The removed items of the sample that a second reading counts. A census needs none."""
        design, population = self.design, len(self.design.group)
        restored = drawn & ~design.live & (size < population)
        removed = int((self.sides >= 0).sum()) - population
        restored[restored] = still_counted(self.state, design.positions[restored], removed, size / population)
        return np.asarray(restored)

    def _missing_reach(self, size: int) -> float:
        """About how far the missing answers push each end out."""
        missing = np.isnan(self._seen(self.design.group.first(size)))
        return float(missing.mean()) * (self.outcomes.span[1] - self.outcomes.span[0])

    def _verdict(self, found: Estimate) -> Verdict:
        if found.low > 0 or found.high < 0:
            return "better" if (found.low > 0) != self.contract.lower_is_better else "worse"
        margin = self.contract.margin
        return "within_margin" if margin is not None and max(-found.low, found.high) <= margin else "undecided"

    def _seen(self, positions: Ints) -> Floats:
        return np.asarray(self.outcomes.of_people(self.state, positions)[self._row])

    @property
    def _row(self) -> int:
        return self.outcomes.names.index(self.contract.label)

    @cached_property
    def _stages(self) -> list[int]:
        return [self.design.whole_units(size) for size in stage_sizes(len(self.design.group))]


def _detail(contract: Difference, metrics: DifferenceMetrics) -> str:
    candidate, baseline = repr(contract.candidate), repr(contract.baseline)
    margin = f"{metrics.text(contract.margin).lstrip('+')}{metrics.unit}"
    verdicts: dict[Verdict, str] = {
        "better": f"{candidate} is better than {baseline}",
        "worse": f"{candidate} is worse than {baseline}",
        "within_margin": f"{candidate} is within {margin} of {baseline}",
        "undecided": f"It is not shown whether {candidate} is better or worse than {baseline}",
    }
    labels = metrics.sampled - metrics.missing
    return f"{verdicts[metrics.verdict]}: the difference is {metrics.interval_text}, from {labels:,} human labels."
