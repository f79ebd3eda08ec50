"""What `recall` claims."""

from collections.abc import Sequence

from ...core.learning import Goal
from ...core.words import percent
from ...planning.state import State
from ..retrieval.kind import LabelKind
from ..retrieval.record import LabelContract
from .record import Recall
from .search import RecallSearch


class RecallKind(LabelKind):
    record = Recall
    search = RecallSearch
    builds_on_others = True

    def statement(self, contract: LabelContract, label: str, items: str) -> str:
        return f"at least {percent(contract.at_least)} of {items} that people would label {label} have that final label"

    def goal(self, state: State, contracts: Sequence[LabelContract]) -> Goal:
        strictest = max(contracts, key=lambda contract: contract.at_least)
        return Goal(error=1 - strictest.at_least, find=strictest.label)

    def share(self, right: int, missed: int, wrong: int) -> float:
        return right / (right + missed) if right + missed else 1.0


KIND = RecallKind()
