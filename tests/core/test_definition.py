import pytest

from labelproof import PPI, Budgets, DefinitionError, Humans, SelectiveRisk
from labelproof.sources import LLM


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SelectiveRisk("a", schema="s", error="5%"), "contract 'a': error must be a number, not '5%'"),
        (lambda: SelectiveRisk("a", schema="s", error=0.05, per_class="no"), "per_class must be True or False"),
        (lambda: PPI("a", schema="s", confidence=None), "confidence must be a number, not None"),
        (lambda: Budgets(human_labels="100"), "budgets.human_labels must be a number"),
        (lambda: Humans(usd_per_label="1"), "humans.usd_per_label must be a number"),
        (lambda: LLM("a", model="m", concurrency="4"), "source 'a': concurrency must be a number, not '4'"),
    ],
)
def test_text_for_a_number_or_a_flag_is_refused_by_name(make, message):
    with pytest.raises(DefinitionError, match=message):
        make()
