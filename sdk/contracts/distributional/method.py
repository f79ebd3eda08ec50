"""`distributional`: the machine's probabilities against the way that people's votes divide."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import asdict, evolve

from ...core.arrays import Bools, Floats, Ints
from ...core.codec import to_data
from ...core.definition import Value
from ...core.words import count
from ...planning.random_keys import generator
from ...stats.distance import Distance, distribution_distance
from ...stats.exact import look_level
from ...stats.overconfidence import Overconfidence, overconfidence_test
from ..estimating.entries import FIRST_RULES, Finding
from ..estimating.method import Sizes
from ..estimating.panel import Panel
from .metrics import DistanceMetrics, GroupDistance
from .record import Distributional

LEAST_ITEMS, LEAST_VOTES = 20, 3


class DistanceMethod(Panel[Distributional]):
    @property
    def first_stage(self) -> int:
        return 60 if self.has_target else 30

    @property
    def has_target(self) -> bool:
        return self.contract.max_distance is not None

    def readable(self, positions: Ints) -> Bools:
        return super().readable(positions) | (self.state.people.given[positions] >= LEAST_VOTES)

    def reads(self, sizes: Sizes) -> tuple[object, ...]:
        return *super().reads(sizes), self._group_of()

    def measure(self, sizes: Sizes, look: int, final: bool) -> Finding:
        contract, panel = self.contract, self.panel(sizes)
        votes, odds = [self.state.values.votes(position) for position in panel], self._odds(panel)
        counts = self._tally([row if len(row) > 1 else {} for row in votes])
        if (full := int((counts.sum(1) >= LEAST_VOTES).sum())) < LEAST_ITEMS:
            detail = f"It needs {LEAST_ITEMS} items with {LEAST_VOTES} or more people each, and has {full}."
            return self.grown(
                Finding(status="insufficient", detail=detail), len(panel), LEAST_ITEMS / full if full else math.inf
            )

        limit = contract.max_distance
        tested = final and limit is not None
        confidence = max(0.01, 1 - 2 * look_level(contract.confidence, look)) if tested else contract.confidence
        found = self._distance(counts, odds, confidence)
        groups, notes = self._by_group(votes, odds)
        if found.missing:
            items_have = count(found.missing, "item has", "items have")
            notes.append(f"{items_have} too few answers, which widens the interval by the worst case.")
        noisy = limit is not None and limit < (found.perfect_model or 0)
        if noisy:
            notes.append(
                f"With this few people an item even a perfect model would show {found.perfect_model:.3f}, "
                "which is above the target. More people an item are needed, not more items."
            )
        certainty = None if self.rules == FIRST_RULES else overconfidence_test(counts, odds)
        level = look_level(contract.confidence, look) if tested else 1 - contract.confidence
        too_sure = certainty if certainty and certainty.p <= level else None
        people = counts.sum(1)[counts.any(axis=1)]
        metrics = DistanceMetrics(
            **asdict(found),
            max_distance=limit,
            groups_by=contract.groups_by,
            groups=groups,
            votes=[int(people.min()), int(people.max())],
            overconfidence=certainty,
            is_overconfident=too_sure is not None,
        )
        finding = Finding(
            status="met" if limit is None else "insufficient",
            detail=_detail(found, too_sure),
            notes=tuple(notes),
            metrics=to_data(metrics),
            look=look if tested else None,
        )
        if limit is None or not final:
            return finding
        if too_sure and found.low <= limit:
            advice = "Use a source that gives probabilities, and soften them until they match how people divide."
            return evolve(finding, status="infeasible", advice=advice)
        if found.high <= limit:
            return evolve(finding, status="met")
        if found.low > limit:
            cure = "Raise humans.distribution_k" if noisy else "Use a source with better probabilities"
            return evolve(finding, status="infeasible", advice=f"{cure}, or raise max_distance.")
        reach = found.high - found.distance if found.distance < limit else found.distance - found.low
        return self.grown(finding, len(panel), (1.5 * reach / max(abs(limit - found.distance), 1e-6)) ** 2)

    def _distance(self, counts: Floats, odds: Floats, confidence: float) -> Distance:
        resampling = generator(self.state.seed, self.state.schema.name, "bootstrap")
        return distribution_distance(counts, odds, confidence=confidence, seed=resampling)

    def _tally(self, votes: Sequence[Mapping[str, Value]]) -> Floats:
        return self._table([Counter(row.values()) for row in votes])

    def _odds(self, panel: list[int]) -> Floats:
        """The delivered source's probabilities, else its label; all 0 for an abstention."""
        values, tiers, rows = self.state.values, self.delivered.tier[panel], []
        stated: dict[int, dict[str, float]] = {}
        for tier in range(len(self.state.tiers)):
            stated.update(values.probabilities(tier, np.array(panel, np.int64)[tiers == tier]))
        for position, tier in zip(panel, tiers.tolist(), strict=True):
            given = stated.get(position, {})
            rows.append(given if any(given.values()) else {values.machine(tier, position): 1.0})
        table = self._table(rows)
        table /= np.maximum(table.sum(1, keepdims=True), 1)
        return table

    def _table(self, rows: Sequence[Mapping[Any, float]]) -> Floats:
        classes = self.state.schema.classes
        return np.array([[row.get(label, 0) for label in classes] for row in rows], float).reshape(-1, len(classes))

    def _group_of(self) -> dict[str, str]:
        question = self.contract.groups_by or ""
        return {person: answers[question] for person, answers in self.state.profiles.items() if answers.get(question)}

    def _by_group(self, votes: list[dict[str, Value]], odds: Floats) -> tuple[dict[str, GroupDistance], list[str]]:
        """The same figures for each group of people, on the items that they labelled."""
        if self.contract.groups_by is None:
            return {}, []
        group_of, people, groups = self._group_of(), {person for row in votes for person in row}, {}
        for name, size in sorted(Counter(group_of[person] for person in people & group_of.keys()).items()):
            counts = self._tally([{p: v for p, v in row.items() if group_of.get(p) == name} for row in votes])
            own = counts.any(axis=1)
            found = self._distance(counts[own], odds[own], self.contract.confidence)
            groups[name] = GroupDistance(**asdict(found), people=size)
        question, silent = self.contract.groups_by, len(people - group_of.keys())
        if not groups:
            return {}, [f"Nobody answered the question {question!r}, so there are no groups."]
        note = f"The groups leave out {count(silent, 'person', 'people')} who did not answer the question {question!r}."
        return groups, [note] if silent else []


def _detail(found: Distance, too_sure: Overconfidence | None) -> str:
    detail = (
        f"The mean distance is {found.distance:.3f} ({found.low:.3f} to {found.high:.3f}) on {found.items:,} items. "
        f"Two halves of the people are {found.noise_ceiling:.3f} apart."
    )
    if too_sure is None:
        return detail
    return (
        f"{detail} The machine is overconfident: by its probabilities {too_sure.machine_with_itself:.1%} of the votes "
        f"would agree with it, and {too_sure.machine_with_people:.1%} do."
    )
