"""One pass over a sampled contract: estimate if that is due, grow the sample if it must, and ask for it."""

from attrs import evolve, frozen

from ...core.arrays import Bools, join
from ...core.definition import Contract
from ...core.identity import terms_of
from ...core.words import count
from ...planning.dev import has_grown
from ...planning.journal import Journal
from ...planning.requests import RequestPlan
from ...planning.state import Mode, State
from ..base import Routing
from .entries import RULES, Estimated, Finding, Population, Sampled, history, scope_of, setting_of
from .method import MethodType, Sizes
from .sampling import AffordableSample, drawn, has_moved, keep_asking, population_of, readable_sizes
from .wording import MOVED, NOT_YET, STALE

TRICKLE = 0.1
"""A test is not run again for late items until they are this share of those that it covers."""


@frozen
class Standing:
    """Where a contract stands after a pass."""

    finding: Finding
    waiting: int = 0
    """Its open requests."""
    needed: int | None = None
    """About how many more labels it needs in all."""


def hold(state: State, requests: RequestPlan, contract: Contract, method: MethodType) -> Standing:
    """Decide nothing: keep the requests and the result that stand."""
    waiting = keep_asking(state, requests, history(state, contract)[0])
    return Standing(_last_finding(state, contract, method.is_test), waiting)


class Flow:
    def __init__(
        self, state: State, requests: RequestPlan, contract: Contract, method: MethodType, routing: Routing
    ) -> None:
        self.state, self.requests, self.contract, self.ranking = state, requests, contract, routing.ranking
        self.method = method(state, contract, routing.placement, self._population(method.is_test))

    @property
    def entries(self) -> Journal:
        return history(self.state, self.contract)[1]

    def advance(self, look: int, mode: Mode) -> Standing:
        if obstacle := self.method.obstacle():
            return Standing(obstacle)
        sampled, groups = self.entries.last(Sampled), self.method.groups
        planned = sampled.sizes if sampled and sampled.sizes.keys() == groups.keys() else self.method.first_sizes()
        while True:
            batch = AffordableSample.of(self.method, planned, self.requests)
            look += self._estimate(batch, look, mode)
            last = self.entries.last(Estimated)
            may_grow = (self.method.is_eager or not batch.waiting) and not batch.short_of_budget
            wanted = last.finding.grow_to if last and may_grow else {}
            if all(min(wanted.get(name, 0), len(group)) <= batch.sizes[name] for name, group in groups.items()):
                break
            planned, mode = {name: max(size, wanted.get(name, 0)) for name, size in planned.items()}, "auto"
        finding = _last_finding(self.state, self.contract, self.method.is_test)
        if finding.status == "infeasible" and batch.waiting and finding.lacks_answers:
            finding = evolve(finding, status="insufficient")  # the missing answers may yet come
        if finding.status == "infeasible" or (finding.status == "met" and self.method.has_target):
            batch = AffordableSample.of(self.method, dict.fromkeys(groups, 0), self.requests)
        self._ask(batch, planned)
        return self._result(finding, batch)

    def _population(self, is_test: bool) -> Population:
        """An estimate takes in late items at once. A test costs a look, so it lets a trickle wait."""
        sampled, live, end = self.entries.last(Sampled), self.state.corpus.live, len(self.state)
        if not is_test:
            return Population(end=end)
        if sampled and _is_trickle(live, sampled.end):
            end = sampled.end
        return population_of(self.state, self.entries, end)

    def _estimate(self, batch: AffordableSample, look: int, mode: Mode) -> bool:
        """Estimate at a milestone, on a complete sample, or when asked. Returns whether that spent the look."""
        method, last, explicit = self.method, self.entries.last(Estimated), mode != "auto"
        met = last if last and last.finding.status == "met" and last.population.end == method.population.end else None
        asked = drawn(self.entries)
        asked = asked[~self.state.people.shared[asked]]
        through = join([asked] * explicit + ([method.sample(met.sizes)] if met else []))
        sizes = readable_sizes(method, batch, through[method.answered(through)])
        labels = int(self.state.people.given[method.sample(sizes)].sum())
        renew = mode == "retest" and met is not None and met.finding.is_met_by_first_rules
        if not renew and not self._is_due(last, met is not None, batch, sizes, labels, explicit):
            return False
        passed = met.finding.look if met else None
        data, final = method.digest(sizes), self._is_final(batch, explicit) or met is not None
        tested = (e.finding for e in reversed(self.entries.all(Estimated)) if e.data == data and e.finding.look)
        finding = next(tested, None) if final and not renew else None
        if finding is None and passed:
            # Testing again at the level that passed can only take the verdict away, so it spends nothing.
            again = evolve(method.measure(sizes, passed, final), rules=RULES)
            finding = again if again.status == "met" else None
        finding = finding or evolve(method.measure(sizes, look, final), rules=RULES)
        self.state.journal.append(
            Estimated(
                terms=terms_of(self.contract),
                setting=setting_of(self.state, self.contract),
                contract=self.contract.kind,
                ranking=self.ranking,
                population=method.population,
                scope=scope_of(self.state, self.contract, method.population),
                sizes=sizes,
                final=final,
                labels=labels,
                data=data,
                finding=finding,
            )
        )
        return finding.look == look

    def _is_due(
        self, last: Estimated | None, met: bool, batch: AffordableSample, sizes: Sizes, labels: int, explicit: bool
    ) -> bool:
        eager = self.method.is_eager
        prompt, before = explicit or eager or not batch.waiting, last.labels if last else 0
        if has_grown(labels - before, before):
            return True
        if last is None:
            return prompt and (labels > 0 or eager or self._is_census(sizes))
        if last.sizes.keys() != sizes.keys() or self.method.digest(last.sizes) != last.data:
            return prompt or met
        if sizes != last.sizes and (explicit or eager or self._is_census(sizes)):
            return True
        if self.method.is_contradicted(last.finding):
            return True
        if met and self.method.has_target:
            return False
        behind = not batch.waiting and any(last.sizes[name] < size for name, size in batch.sizes.items())
        return behind or (self._is_final(batch, explicit) and not last.final)

    def _is_final(self, batch: AffordableSample, explicit: bool) -> bool:
        return not batch.waiting or (explicit and self.method.is_test)

    def _is_census(self, sizes: Sizes) -> bool:
        return all(sizes[name] == len(group) for name, group in self.method.groups.items())

    def _ask(self, batch: AffordableSample, planned: Sizes) -> None:
        end = self.method.population.end
        plan = Sampled(
            terms=terms_of(self.contract),
            setting=setting_of(self.state, self.contract),
            sizes=planned,
            end=end,
            removed=int((~self.state.corpus.live[:end]).sum()),
            new=(),
            probabilities=(),
            people=(),
        )
        if entry := batch.ask(self.method, self.requests, self.entries, plan):
            self.state.journal.append(entry)

    def _result(self, finding: Finding, batch: AffordableSample) -> Standing:
        needed, size = batch.waiting, sum(batch.sizes.values())
        if finding.items_needed and finding.items_needed > size:
            people = float(self.method.people(batch.positions).mean()) if size else 1.0
            needed += round((finding.items_needed - size) * people)
        if finding.status in ("insufficient", "stale") and not batch.waiting and not finding.advice:
            cause, advice = "corpus has too few items", "Loosen the target, or add items."
            if batch.short_of_budget:
                cause, advice = "budget has too few labels", "Raise budgets.human_labels, or loosen the target."
            finding = evolve(finding, detail=f"{finding.detail} The {cause} left.", advice=advice)
        return Standing(finding, batch.waiting, needed)


def _last_finding(state: State, contract: Contract, is_test: bool) -> Finding:
    """The last finding, as far as it still speaks of this cascade and these items."""
    ever, current = history(state, contract)
    last = current.last(Estimated)
    if last is None:
        return STALE if ever.last(Estimated) else NOT_YET
    finding, notes = last.finding, list(last.finding.notes)
    if has_moved(state, contract, current, last, is_test):
        if not is_test:
            return MOVED
        notes.append("Items were removed or edited after these figures, which speak of them too.")
    if kept := len(last.population.kept):
        items_were = count(kept, "sampled item was", "sampled items were")
        notes.append(f"{items_were} removed or edited since. Each keeps its outcome.")
    if late := int(state.corpus.live[last.population.end :].sum()):
        notes.append(
            f"{count(late, 'item')} added or edited later {'is' if late == 1 else 'are'} not covered by these figures."
        )
        if not is_test or not _is_trickle(state.corpus.live, last.population.end):
            finding = evolve(finding, status="insufficient", advice="", items_needed=None)
    return evolve(finding, notes=tuple(notes))


def _is_trickle(live: Bools, end: int) -> bool:
    return bool(live[end:].sum() <= TRICKLE * live[:end].sum())
