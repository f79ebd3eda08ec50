"""`ppi`: an interval for each label or for the mean, in each group, from a sample that grows until they are narrow."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from attrs import asdict, evolve, frozen

from ...core.arrays import Bools, Floats, Ints, join
from ...core.codec import from_data, to_data
from ...core.words import listed
from ...stats.design import Sampling
from ...stats.exact import binomial_p
from ...stats.survey import Estimate, Machine, Survey
from ..estimating.entries import FIRST_RULES, Finding, scope_of
from ..estimating.method import Group, Method, Sizes
from ..estimating.outcomes import NumericEncoding
from ..estimating.removals import missing_note, removed_after_asking, removed_note, still_counted
from .carry_over import CarryOver, carry_over
from .latest import in_time_order
from .metrics import IntervalFigures, PPIMetrics
from .reading import GroupSample, Reading
from .record import PPI

CERTAIN = 1e30
"""The weight of an item that is counted exactly."""
MOST_GROUPS = 500
PLAIN_SAMPLE, PLAIN_GROUP_SAMPLE = 200, 100
"""The labels to ask for without `max_width`."""
LEAST_SAMPLE, LEAST_TO_REPORT, LEAST_IF_FINAL = 50, 30, 10


@frozen(eq=False)
class Part:
    """A group's members. Its dev labels are counted exactly, and its sample stands for the others."""

    members: Ints
    survey: Survey
    exact: Ints
    """Indices of members, as are `others`."""
    others: Ints
    group: Group


class PPIMethod(Method[PPI]):
    is_test = False

    @cached_property
    def outcomes(self) -> NumericEncoding:
        return NumericEncoding(self.state.schema, self.contract.estimand == "mean")

    @cached_property
    def machine(self) -> Machine:
        return self.outcomes.of_machine(self.state, self.delivered)

    @cached_property
    def group_codes(self) -> tuple[dict[str, int], Ints]:
        """A number for each value of `by` in the order of arrival, and each position's."""
        if self.contract.by is None:
            return {"": 0}, np.zeros(self.population.end, np.int64)
        codes: dict[str, int] = {}
        column = self.state.corpus.groups[self.contract.by][: self.population.end]
        return codes, np.array([codes.setdefault(value, len(codes)) for value in column], np.int64)

    @cached_property
    def split(self) -> dict[str, Ints]:
        """The members by their value of `by`."""
        if self.contract.by is None:
            return {"": self.members}
        codes, code = self.group_codes[0], self.group_codes[1][self.members]
        ends = np.bincount(code, minlength=len(codes)).cumsum().tolist()
        ordered = self.members[np.argsort(code, kind="stable")]
        parts = {
            name: ordered[start:end] for name, start, end in zip(codes, [0, *ends], ends, strict=False) if end > start
        }
        return dict(sorted(parts.items(), key=lambda pair: pair[0]))

    @cached_property
    def timeline(self) -> list[str]:
        """The groups, oldest first."""
        return in_time_order([name for name in self.group_codes[0] if name in self.split])

    @cached_property
    def sampling(self) -> Sampling:
        declared = self.state.declared  # a uniform sample that is labelled already
        return "uniform" if declared else self.state.definition.humans.sampling

    @cached_property
    def labelled(self) -> Bools:
        return (self.state.people.given > 0) & ~self.state.people.tied

    @cached_property
    def parts(self) -> dict[str, Part]:
        state, parts = self.state, {}
        known = state.dev & self.labelled
        for name, members in self.split.items():
            machine = self.machine.take(members)
            weight = machine.weights(self.sampling)
            exact, others = np.flatnonzero(known[members]), np.flatnonzero(~known[members])
            weight[exact] = CERTAIN
            group = Group.draw(state, members[others], weight[others])
            parts[name] = Part(members, Survey(machine, weight), exact, others, group)
        return parts

    @property
    def groups(self) -> dict[str, Group]:
        return {name: part.group for name, part in self.parts.items()}

    @property
    def alpha(self) -> float:
        intervals = len(self.outcomes.names) * (len(self.split) + (len(self.split) > 1))
        return (1 - self.contract.confidence) / (intervals if self.contract.simultaneous else 1)

    @property
    def target(self) -> float | None:
        """`max_width` as a share of the span."""
        low, high = self.outcomes.span
        return self.contract.max_width and self.contract.max_width / (high - low)

    @property
    def has_target(self) -> bool:
        return self.target is not None

    @property
    def is_eager(self) -> bool:
        return self.contract.carry_over

    def is_contradicted(self, finding: Finding) -> bool:
        if not finding.metrics:
            return False
        metrics = from_data(finding.metrics, PPIMetrics)
        least, most = np.hstack([self._possible(group) for group in self._row_groups])
        estimates = np.array([row.estimate for row in metrics.intervals])
        return bool(np.any((estimates < least - 1e-9) | (estimates > most + 1e-9)))

    def obstacle(self) -> Finding | None:
        if len(self.split) <= MOST_GROUPS:
            return None
        detail = f"The field {self.contract.by!r} has {len(self.split):,} values, and the limit is {MOST_GROUPS}."
        return Finding(status="infeasible", detail=detail, advice="Name in `by` a field that has a few values.")

    def first_sizes(self) -> Sizes:
        if self.contract.carry_over:  # its first finding asks for the reference labels
            return dict.fromkeys(self.parts, 0) | {self.timeline[-1]: self.contract.spot_checks}
        if self.target is None:
            return dict.fromkeys(self.parts, PLAIN_SAMPLE if len(self.parts) == 1 else PLAIN_GROUP_SAMPLE)
        return {name: self._least_to_stop(part, self.target) for name, part in self.parts.items()}

    def reads(self, sizes: Sizes) -> tuple[object, ...]:
        exact = join(part.members[part.exact] for part in self.parts.values()).tolist()
        scope = scope_of(self.state, self.contract, self.population)
        tiers = np.bincount(self.delivered.tier[self.members] + 1).tolist()
        humans = [self.state.values.unreviewed(position) for position in exact]
        return *super().reads(sizes), scope, tiers, humans, self.state.definition.humans.sampling

    def measure(self, sizes: Sizes, look: int, final: bool) -> Finding:
        contract, readings = self.contract, {name: self._read(name, sizes[name]) for name in self.parts}
        rows = self._rows(None, Reading.pooled(list(readings.values()), self.machine)) if len(readings) > 1 else []
        for name, reading in readings.items():
            rows += self._rows(name, reading)
        carried = self._carry_over(readings) if contract.carry_over else None
        rows = carried.added_to(rows) if carried else rows
        missing = sum(int(np.isnan(reading.sample.seen[0]).sum()) for reading in readings.values())
        metrics = PPIMetrics(
            estimand=contract.estimand,
            by=contract.by,
            confidence=contract.confidence,
            simultaneous=contract.simultaneous,
            max_width=contract.max_width,
            items=len(self.members),
            sampled=rows[0].sampled,
            missing=missing,
            width=max(row.high - row.low for row in rows),
            intervals=rows,
            latest=self.timeline[-1] if contract.by else None,
        )
        labels = metrics.sampled - missing if metrics.width else metrics.items  # only a census leaves no width
        finding = Finding(
            status="met",
            detail=f"{metrics.headline(metrics.overall)}, from {labels:,} human labels.",
            notes=tuple(_notes(missing, sum(reading.removed for reading in readings.values()))),
            metrics=to_data(metrics),
        )
        if carried:
            return carried.worded(finding, metrics)
        if self.target is not None:
            finding = evolve(finding, detail=f"{finding.detail} The widest interval is {metrics.width:.3g} wide.")
            return self._against_target(finding, metrics, readings, self.target, final)
        least = LEAST_IF_FINAL if final else LEAST_TO_REPORT
        short = [name for name, r in readings.items() if r.answers < min(len(self.parts[name].group) / 2, least)]
        where = f" on {listed(map(repr, short))}" if contract.by else ""
        return (
            evolve(finding, status="insufficient", detail=f"There are too few labels to report{where}.")
            if short
            else finding
        )

    def _against_target(
        self, finding: Finding, metrics: PPIMetrics, readings: dict[str, Reading], target: float, final: bool
    ) -> Finding:
        limit, unmet = self.contract.max_width or 0, evolve(finding, status="insufficient")
        if metrics.width <= limit:
            if final or all(r.size >= self._least_to_stop(self.parts[name], target) for name, r in readings.items()):
                return finding
            return evolve(unmet, detail=f"{finding.detail} So small a sample may be narrow by luck.")
        too_wide = {row.group for row in metrics.intervals if row.high - row.low > limit}
        wide = [name for name in readings if name in too_wide]  # without `by`, the one group is named None
        needs = {name: self._need(self.parts[name], readings[name], target) for name in wide or readings}
        if 0 in needs.values():
            detail = f"{finding.detail} The missing answers alone make it wider than {limit:g}."
            advice = "Have someone else label the skipped items, or raise max_width."
            return evolve(finding, status="infeasible", detail=detail, advice=advice)
        return evolve(
            unmet,
            items_needed=sum(needs.get(name, reading.size) for name, reading in readings.items()),
            grow_to={name: _next_size(readings[name].size, need) for name, need in needs.items()},
        )

    def _least_to_stop(self, part: Part, target: float) -> int:
        """Stopping at the first narrow interval favours samples that missed the mistakes. So none stops before it
        would all but surely have met a share of mistakes as large as the width."""
        rate = (1 - self.alpha ** (3 / (target * len(part.members)))) / part.survey.weight.min()
        return min(len(part.group), max(LEAST_SAMPLE, math.ceil(part.survey.size_at(rate)) - len(part.exact)))

    def _read(self, name: str, size: int) -> Reading:
        part = self.parts[name]
        drawn = np.append(part.exact, part.others[part.group.order.index[:size]])
        seen = self.outcomes.of_people(self.state, part.members[drawn])
        reading = Reading(GroupSample(part.members, part.survey, drawn, seen, part.group.order.rate(size)), size)
        if self.rules == FIRST_RULES or size >= len(part.group):
            return reading
        return self._with_removed_items(name, reading)

    def _with_removed_items(self, name: str, reading: Reading) -> Reading:
        """Add the sample as it would be had none of its own items been removed."""
        part, sample, size = self.parts[name], reading.sample, reading.size
        removed = self._removed[self.group_codes[1][self._removed] == self.group_codes[0][name]]
        asked = removed_after_asking(self.state, removed)
        if not len(asked):
            return evolve(reading, others_removed=len(removed))
        weight = self.machine.take(np.append(part.members, asked)).weights(self.sampling)[-len(asked) :]
        order = part.group.order
        inside = self.state.test_keys[asked] / weight < order.keys[size]
        inside[inside] = still_counted(self.state, asked[inside], len(removed), size / len(order))
        if not inside.any():
            return evolve(reading, others_removed=len(removed))
        restored, positions = int(inside.sum()), np.append(part.members, asked[inside])
        rate = (size + restored) / (len(order) + restored) / order.weight[0] if order.equal else sample.rate
        whole = GroupSample(
            positions,
            Survey(self.machine.take(positions), np.append(part.survey.weight, weight[inside])),
            np.append(sample.drawn, len(part.members) + np.arange(restored)),
            np.hstack([sample.seen, self.outcomes.of_people(self.state, asked[inside])]),
            rate,
        )
        return evolve(reading, restored=whole, others_removed=len(removed) - restored)

    @cached_property
    def _removed(self) -> Ints:
        return np.flatnonzero(~self.state.corpus.live[: self.population.end])

    def _carry_over(self, readings: dict[str, Reading]) -> CarryOver:
        in_order = {name: (readings[name], len(self.parts[name].group)) for name in self.timeline}
        return carry_over(self.contract, in_order, self.outcomes, self.alpha)

    @property
    def _row_groups(self) -> list[str | None]:
        """The groups in the order of the rows. None is all of them together."""
        return [None, *self.split] if len(self.split) > 1 else [*self.split]

    def _possible(self, group: str | None) -> Floats:
        """By outcome, the least and the greatest figure that people's labels of a group leave possible."""
        names = list(self.split) if group is None else [group]
        total = np.sum([self._labelled_totals[name] for name in names], axis=0)
        members = self.members if group is None else self.split[group]
        unknown, (low, high) = int((~self.labelled[members]).sum()), self.outcomes.span
        return np.asarray(low + (high - low) * np.stack([total, total + unknown]) / len(members))

    @cached_property
    def _labelled_totals(self) -> dict[str, Floats]:
        known = {name: members[self.labelled[members]] for name, members in self.split.items()}
        return {name: self.outcomes.of_people(self.state, own).sum(1) for name, own in known.items()}

    def _need(self, part: Part, reading: Reading, target: float) -> int:
        """The sample that a group needs for `max_width`; 0 if missing answers put that out of reach."""
        fit, size = reading.sample.fit(), reading.size
        if fit.missing >= target:
            surely = size == len(part.group) or binomial_p(reading.answers, size, max(0, 1 - target)) < 0.01
            return 0 if surely else min(2 * size + 1, len(part.group))
        need = math.ceil(part.survey.size_at(fit.rate_for(self.alpha, target - fit.missing))) - len(part.exact)
        if reading.restored:  # what the removed items add to the width shrinks only in proportion to the sample
            widest = max(estimate.width for estimate in reading.estimates(self.alpha))
            need = max(need, math.ceil(size * widest / target))
        return max(1, min(max(need, size + 1), len(part.group)))

    def _rows(self, group: str | None, reading: Reading) -> list[IntervalFigures]:
        sample, estimates = reading.sample, reading.estimates(self.alpha, self.outcomes.span)
        if self.rules != FIRST_RULES:
            estimates = list(map(_within, estimates, *self._possible(group).tolist()))
        items, sampled, group = len(sample.positions), len(sample.drawn), group if self.contract.by else None
        return [
            IntervalFigures(group=group, label=label, items=items, sampled=sampled, **asdict(estimate, recurse=False))
            for label, estimate in zip(self.outcomes.names, estimates, strict=True)
        ]


def _within(found: Estimate, least: float, most: float) -> Estimate:
    """An estimate that lies outside what is possible moves to the edge, and its interval keeps its reach from there."""
    low, high = found.low - max(0.0, found.estimate - most), found.high + max(0.0, least - found.estimate)
    estimate, low, high = np.clip([found.estimate, low, high], least, most).tolist()
    return evolve(found, estimate=estimate, low=low, high=high)


def _notes(missing: int, removed: int) -> Iterator[str]:
    if missing:
        yield missing_note(missing, "each interval")
    if removed:
        yield removed_note(removed)


def _next_size(size: int, need: int) -> int:
    """A small sample's forecast is rough and labels can't be taken back, so a far goal is neared in two steps."""
    return max(need if need <= 1.5 * size else min(int(0.75 * need), 8 * size), size + max(10, size // 25))
