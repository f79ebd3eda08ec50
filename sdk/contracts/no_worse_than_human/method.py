"""`no_worse_than_human`: the alternative annotator test on a study's sample."""

import math

import numpy as np
from attrs import asdict, evolve
from scipy.special import ndtri

from ...core.codec import to_data
from ...core.definition import Value
from ...core.words import count
from ...stats.alternative import LEAST_ITEMS, LEAST_PEOPLE, AltTest, Duel, alt_test, yekutieli_levels
from ...stats.constant import ConstantTest, constant_test
from ...stats.exact import look_level
from ..estimating.entries import FIRST_RULES, Estimated, Finding, history
from ..estimating.method import Sizes
from ..estimating.panel import Panel
from .metrics import AltTestMetrics, ConstantFigures, PersonFigures
from .record import NoWorseThanHuman

POWER = 0.8
BETTER_SOURCE = "Use a better source or prompt."


class AltTestMethod(Panel[NoWorseThanHuman]):
    first_stage = 60

    def measure(self, sizes: Sizes, look: int, final: bool) -> Finding:
        values, panel, level = self.state.values, self.panel(sizes), look_level(self.contract.confidence, look)
        machine = [values.machine(int(self.delivered.tier[position]), position) for position in panel]
        votes, epsilon = [values.votes(position) for position in panel], self.contract.epsilon
        test = alt_test(votes, machine, epsilon=epsilon, confidence=1 - level, loss=self._loss, sampled=True)
        if self.rules == FIRST_RULES:
            test = _among_tested_people(test)
        needed = LEAST_PEOPLE if self.rules == FIRST_RULES else max(LEAST_PEOPLE, math.ceil(len(test.duels) / 2))
        enough = sum(duel.p is not None for duel in test.duels) >= needed
        is_look = final and enough
        constant = self._against_constant(votes, machine) if is_look and self.rules != FIRST_RULES else None

        items_have = count(test.missing, "item has", "items have")
        notes = [f"{items_have} too few answers, which counts against the machine."] if test.missing else []
        if abstained := machine.count(None):
            notes.append(f"The machine gave no answer to {count(abstained, 'item')}, and each is a loss for it.")
        # A verdict that was not paid for with a look is left out.
        duels = test.duels if is_look else [evolve(duel, p=None, won=False) for duel in test.duels]
        metrics = AltTestMetrics(
            epsilon=epsilon,
            items=len(panel),
            abstained=abstained,
            missing=test.missing,
            winning_rate=test.winning_rate if is_look else None,
            advantage_probability=test.advantage_probability,
            people=[PersonFigures(**asdict(duel)) for duel in duels],
            p=test.p if is_look else None,
            constant=self._figures(constant, level) if constant else None,
        )
        finding = Finding(status="insufficient", detail="", notes=tuple(notes), metrics=to_data(metrics))
        if not enough:
            return self._short_of_people(finding, test, needed, len(panel))
        found = (
            f"it agrees with the others at least as well as a person does on {test.advantage_probability:.0%} of items"
        )
        if not final:
            return evolve(finding, detail=f"So far {found}. The test waits for the whole sample.")
        detail = f"The machine won against {sum(duel.won for duel in duels)} of {len(duels)} people: {found}."
        return self._verdict(evolve(finding, look=look, detail=detail), test, constant, look, len(panel))

    def obstacle(self) -> Finding | None:
        last = history(self.state, self.contract)[1].last(Estimated)
        stands = last is not None and last.finding.status == "met"
        if stands or len(np.unique(self.delivered.label[self.members])) > 1:
            return None
        detail = "The machine gives every item the same answer, so it cannot beat the best constant answer."
        return Finding(status="infeasible", detail=detail, advice=BETTER_SOURCE)

    def _verdict(
        self, finding: Finding, test: AltTest, constant: ConstantTest | None, look: int, items: int
    ) -> Finding:
        """Both parts must pass, so neither needs a stricter level."""
        level, next_level = (look_level(self.contract.confidence, number) for number in (look, look + 1))
        matches_people = test.passed and (self.rules == FIRST_RULES or (test.p is not None and test.p <= level))
        unbeaten = constant if constant and constant.p > level else None
        if matches_people and not unbeaten:
            return evolve(finding, status="met")

        tested, epsilon = [duel for duel in test.duels if duel.p is not None], self.contract.epsilon
        people = len(tested) if self.rules == FIRST_RULES else len(test.duels)
        ahead = sum(duel.lead + ndtri(level) * duel.spread / math.sqrt(duel.items) > epsilon for duel in tested)
        if ahead > people / 2:
            detail = f"{finding.detail} {ahead} of them are clearly ahead of it by more than {epsilon:g}."
            return evolve(finding, status="infeasible", detail=detail, advice=BETTER_SOURCE)
        growth = 1.0 if matches_people else self._growth_against_people(tested, people, next_level)
        if unbeaten:
            always = f"Always answering {self._text(unbeaten.answer)!r}"
            if unbeaten.p_worse <= level:
                detail = f"{finding.detail} {always} agrees with people clearly more than it does."
                return evolve(finding, status="infeasible", detail=detail, advice=BETTER_SOURCE)
            finding = evolve(finding, detail=f"{finding.detail} {always} may agree with people as much as it does.")
            growth = max(growth, _growth_against_constant(unbeaten, next_level))
        return self.grown(finding, items, growth)

    def _short_of_people(self, finding: Finding, test: AltTest, needed: int, items: int) -> Finding:
        counts = sorted((duel.items for duel in test.duels), reverse=True)[:needed]
        growth = 1.2 * LEAST_ITEMS / counts[-1] if len(counts) == needed else math.inf
        if needed == LEAST_PEOPLE:
            have = f"the busiest have {', '.join(map(str, counts))}" if counts else "nobody has any"
            detail = f"The test needs {LEAST_PEOPLE} people with {LEAST_ITEMS} shared items each, and {have}."
        else:
            detail = (
                f"The test needs half of the {len(test.duels):,} people to have {LEAST_ITEMS} shared items each, and "
                f"{sum(each >= LEAST_ITEMS for each in counts):,} have. Give the next items to those with fewer."
            )
        advice = "Have the same few people label the sample, in a new study."
        return self.grown(evolve(finding, detail=detail), items, growth, advice)

    def _against_constant(self, votes: list[dict[str, Value]], machine: list[Value | None]) -> ConstantTest | None:
        """On a scale, the best constant is near the mean, which need not be a common vote."""
        schema, given = self.state.schema, [vote for row in votes for vote in row.values()]
        nearest_to_mean = []
        if schema.span:
            scores = np.array([schema.score(vote) for vote in given])
            nearest_to_mean = [given[np.abs(scores - scores.mean()).argmin()]]
        return constant_test(votes, machine, loss=self._loss, candidates=nearest_to_mean)

    def _figures(self, constant: ConstantTest, level: float) -> ConstantFigures:
        return ConstantFigures(
            answer=self._text(constant.answer),
            loss=constant.loss,
            machine_loss=constant.machine_loss,
            p=constant.p,
            won=constant.p <= level,
        )

    def _text(self, answer: Value) -> str:
        """A certificate shows no item's label, so only one from a fixed list or a scale is named."""
        schema = self.state.schema
        return schema.to_text(answer) if schema.classes or schema.span else "a common label"

    def _loss(self, a: Value, b: Value) -> float | None:
        """Scores are compared by their squared distance, as in the paper."""
        loss = self.state.values.loss(a, b)
        return loss**2 if loss and self.state.schema.span else loss

    def _growth_against_people(self, tested: list[Duel], people: int, level: float) -> float:
        """How many times its items the last of the needed wins would take."""
        wins = math.ceil(people / 2)
        strictest = min(yekutieli_levels(level, len(tested))[wins - 1], level / (len(tested) - wins + 1))
        return sorted(self._growth(duel, strictest) for duel in tested)[wins - 1]

    def _growth(self, duel: Duel, level: float) -> float:
        """How many times its items a duel needs, if it goes on as it began."""
        gap = self.contract.epsilon - duel.lead
        return float((duel.spread * (ndtri(POWER) - ndtri(level)) / gap) ** 2 / duel.items) if gap > 0 else math.inf


def _growth_against_constant(constant: ConstantTest, level: float) -> float:
    """The evidence grows with the square root of the items. A machine that is not ahead has no forecast."""
    if constant.machine_loss >= constant.loss:
        return math.inf
    return float(((ndtri(POWER) - ndtri(level)) / max(-ndtri(constant.p), 0.5)) ** 2)


def _among_tested_people(test: AltTest) -> AltTest:
    """The first rules left out whoever had too few items."""
    won = [duel.won for duel in test.duels if duel.p is not None]
    return evolve(test, winning_rate=sum(won) / len(won), passed=2 * sum(won) >= len(won)) if won else test
