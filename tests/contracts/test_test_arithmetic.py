"""Each stored test of a real study, computed again from its labels with scipy.stats and none of the planner's code."""

import math

import pytest
from scipy import stats

from tests.studies import answer_all, make_items, make_study

ERROR = 0.1


def finished(**risk):
    items = make_items(3000, doubt=0.8, power=6)
    study = make_study(error=ERROR, risk=risk)
    study.add_items(items)
    answer_all(study, items)
    journal = study.engine.evidence().schemas["sentiment"].journal
    looks = [fact.body for fact in journal if fact.kind == "look"]
    # The items that the first look drew from: its sample's size over each item's chance of being drawn.
    requests = study.engine.evidence().schemas["sentiment"].requests
    chance = next(request.probability for request in requests if request.position == looks[0]["sample"][0])
    return looks[:1] if "over" in risk else looks, len(items), round(len(looks[0]["sample"]) / chance)


@pytest.mark.parametrize("risk", [{}, {"per_class": True}, {"over": "dataset"}, {"procedure": "stepwise"}], ids=str)
def test_each_p_value_and_verdict_follows_from_its_counts(risk):
    looks, items, covered = finished(**risk)
    assert looks
    for look in looks:
        level = 0.1 * 6 / (math.pi * look["number"]) ** 2
        assert look["levels"] == [pytest.approx(level)]
        assert len(look["trials"]) == (2 if "per_class" in risk else 1)
        for trial in look["trials"]:
            for count in trial["counts"]:
                (errors,), sampled, rest = count["errors"], count["sampled"], count["unlabelled"]
                allowed = math.floor(ERROR * (items if "over" in risk else rest) + 1e-9)
                # The claim is false if the unsampled items hold one error more than is allowed.
                drawn, among = (len(look["sample"]), covered) if "over" in risk else (sampled, count["items"])
                p = stats.hypergeom.cdf(errors, among, errors + allowed + 1, drawn) if allowed < rest else 0
                if "over" not in risk:
                    p = max(p, stats.binom.cdf(errors, sampled, ERROR))
                assert count["p"] == [pytest.approx(p, rel=1e-7, abs=1e-15)]
                assert count["passed"] == (p <= level / len(look["trials"]))


def test_the_split_over_cells_decides_where_a_sequence_stops():
    """Some cut fails at its cell's share of the level, and would have passed at the whole."""
    looks, *_ = finished(per_class=True)
    last = [(trial["counts"][-1], look["levels"][0]) for look in looks for trial in look["trials"]]
    assert any(not count["passed"] and count["p"][0] <= level for count, level in last)


def test_errors_found_outside_the_sample_are_added_to_the_null():
    """People have read the doubtful items for one model, and another with the same answers is then tested."""
    items = make_items(3000, doubt=0.8, power=6)
    first = make_study(error=0.03, risk={"over": "dataset"})
    first.add_items(items)
    answer_all(first, items)
    study = make_study(first.engine, source="new", error=0.14, risk={"over": "dataset"})
    answer_all(study, items)
    facts = study.engine.evidence().schemas["sentiment"]
    look = [fact for fact in facts.journal if fact.kind == "look"][-1]
    dev = {at for fact in facts.journal if fact.kind == "dev" for at in fact.body["positions"]}
    outside = {answer.position for answer in facts.answers if answer.tick < look.tick} - dev - {*look.body["sample"]}
    found = sum(items[at]["guess"] != items[at]["truth"] for at in outside)
    count = look.body["trials"][0]["counts"][-1]
    assert count["items"] == len(items) - len(dev) and found > 100
    (errors,), allowed = count["errors"], math.floor(0.14 * len(items))
    p = stats.hypergeom.cdf(errors, count["items"], errors + found + allowed + 1, count["sampled"])
    assert count["p"] == [pytest.approx(p, rel=1e-7, abs=0)]
