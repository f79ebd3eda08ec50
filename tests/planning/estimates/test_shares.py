import random

import numpy as np
import pytest

from labelproof import PPI, Budgets, Cascade, Humans, MultiChoice, Number, Ordinal, SelectiveRisk
from labelproof.sources import Recorded
from tests.studies import answer_all, make_items, make_study, other
from tests.surveys import crowd_answers, outcome, started

ITEMS = make_items(2000, doubt=0.6, power=4)
TRUTH = {item["id"]: item["truth"] for item in ITEMS}


def shares(**terms):
    return PPI("c", schema="sentiment", **terms)


def finished(items=ITEMS, contract=None, **terms):
    study = started(items, contract or shares(), **terms)
    answer_all(study, items)
    return study


def row(result, label="positive", group=None):
    return next(r for r in result.metrics["intervals"] if (r["label"], r["group"]) == (label, group))


def holds(found, items):
    return found["low"] <= np.mean([item["truth"] == found["label"] for item in items]) <= found["high"]


def answer(study, requests):
    study.answer({request.id: TRUTH[request.item_id] for request in requests}, annotator="kim")


def test_it_asks_for_its_sample_and_no_more():
    study = started(ITEMS, shares(confidence=0.99))
    before = outcome(study)
    assert (before.status, before.labels_needed) == ("insufficient", 200) and before.claim.startswith("Target")
    assert {request.purpose for request in answer_all(study, ITEMS)} == {"calibration"}
    result, found = outcome(study), row(outcome(study))
    assert (result.status, result.look, study.status().human_labels) == ("met", None, 200)
    assert holds(found, ITEMS) and found["machine"] == np.mean([item["guess"] == "positive" for item in ITEMS])
    assert found["high"] - found["low"] < found["people_only"]["high"] - found["people_only"]["low"]


@pytest.mark.parametrize("sampling", ["uniform", "stratified", "uncertainty"])
def test_max_width_sizes_the_sample_and_tops_it_up(sampling):
    study, rounds = started(ITEMS, shares(max_width=0.06, confidence=0.95), humans=Humans(sampling=sampling)), 0
    while requests := study.requests():
        answer(study, requests)
        study.run()
        rounds += 1
    result = outcome(study)
    assert result.status == "met" and 0.05 < result.metrics["width"] <= 0.06 and holds(row(result), ITEMS)
    assert rounds <= 5 and study.status().human_labels < 400  # people alone would need 700


def test_requests_carry_their_inclusion_probabilities():
    study = started(ITEMS, shares(), humans=Humans(sampling="uncertainty"))
    requests = study.engine.evidence(reveal=False).schemas["sentiment"].requests
    chances, scores = np.array([(r.probability, ITEMS[r.position]["score"]) for r in requests]).T
    assert (1 / chances).sum() == pytest.approx(len(ITEMS), rel=0.15) and np.corrcoef(chances, scores)[0, 1] < -0.9


def test_it_is_estimated_again_as_labels_grow_by_a_quarter():
    study, seen = started(ITEMS, shares()), []
    while requests := study.requests(limit=20):
        answer(study, requests)
        study.run()
        seen.append(study.status().contracts["c"].metrics["sampled"])
    assert seen == [20, 40, 60, 80, 100, 100, 140, 140, 180, 200]


def test_running_or_certifying_again_adds_nothing():
    study = started(ITEMS, shares(max_width=0.03))
    answer(study, study.requests(limit=45))
    study.certify()
    before = study.engine.evidence(reveal=False).schemas["sentiment"]
    study.certify()
    study.run()
    assert study.engine.evidence(reveal=False).schemas["sentiment"] == before


def test_only_a_prefix_counts_and_certify_takes_its_gaps_at_their_worst():
    study = started(ITEMS, shares(max_width=0.08))
    answer(study, [request for request in study.requests() if TRUTH[request.item_id] == "positive"])
    study.run()
    assert outcome(study).metrics == {}
    result = study.certify().contracts["c"]
    assert result.status == "insufficient" and holds(row(result), ITEMS) and result.metrics["width"] > 0.4
    answer_all(study, ITEMS)
    assert (outcome(study).status, outcome(study).metrics["missing"]) == ("met", 0)


def test_skips_widen_the_interval_and_can_put_the_width_out_of_reach():
    study = started(ITEMS, shares(max_width=0.05))
    hard = {item["id"] for item in ITEMS if item["score"] < 0.8}
    crowd_answers(study, lambda item, _: None if item in hard else TRUTH[item], ["kim"])
    result = outcome(study)
    assert result.status == "infeasible" and "missing answers" in result.detail and holds(row(result), ITEMS)
    assert study.status().human_labels < 300


def test_a_census_has_width_zero():
    result = outcome(finished(ITEMS[:150], shares(max_width=0.001)))
    assert result.status == "met" and result.metrics["width"] == 0
    assert row(result)["estimate"] == np.mean([item["truth"] == "positive" for item in ITEMS[:150]])


def test_a_corpus_that_people_came_to_label_whole_counts_all_its_labels():
    items = make_items(300, doubt=1.0, power=0)
    truth = {item["id"]: item["truth"] for item in items}
    contracts = [shares(max_width=0.3), SelectiveRisk("r", schema="sentiment", error=0.1)]
    study = make_study(contracts=contracts, humans=Humans(overlap=1, review="off"))
    study.add_items(items)
    study.run()
    crowd_answers(study, lambda item_id, person: truth[item_id])
    result = outcome(study)
    assert result.metrics["width"] == 0 and result.metrics["sampled"] < 300
    assert "from 300 human labels" in result.detail


def test_it_stays_within_the_budget_and_goes_on_when_that_is_raised(tmp_path):
    terms = {"location": tmp_path / "study.db", "contracts": [shares(max_width=0.06)]}
    with make_study(budgets=Budgets(human_labels=150), **terms) as study:
        study.add_items(ITEMS)
        assert len(answer_all(study, ITEMS)) == 150
        result = outcome(study)
        assert result.status == "insufficient" and "budget" in result.detail and result.labels_needed > 20
    with make_study(**terms) as study:
        answer_all(study, ITEMS)
        assert outcome(study).status == "met"


def test_each_group_gets_its_own_sample_and_interval():
    items = [item | {"language": "fr" if i % 10 == 0 else "eu" if i == 1 else "en"} for i, item in enumerate(ITEMS)]
    result = outcome(finished(items, shares(by="language", max_width=0.15, simultaneous=True)))
    assert result.status == "met" and holds(row(result), items)
    for language in "en", "eu", "fr":
        found = row(result, group=language)
        assert holds(found, [item for item in items if item["language"] == language])
        assert found["high"] - found["low"] <= 0.15
    assert row(result, group="fr")["sampled"] > 50


def test_a_field_with_a_value_for_each_item_asks_for_nothing():
    study = started(ITEMS, shares(by="text"))
    assert outcome(study).status == "infeasible" and "2,000 values" in outcome(study).detail and not study.requests()


def test_every_option_changes_the_result():
    options = [{}, {"confidence": 0.99}, {"simultaneous": True}]
    study = started(ITEMS, *(PPI(str(i), schema="sentiment", **terms) for i, terms in enumerate(options)))
    assert len(answer_all(study, ITEMS)) == 200
    plain, surer, together = (outcome(study, str(i)).metrics["width"] for i in range(3))
    assert plain < together < surer


@pytest.mark.parametrize("schema", [Number("sentiment", 1, 5), Ordinal("sentiment", ["1", "2", "3", "4", "5"])])
def test_a_mean_corrects_a_biased_machine(schema):
    stars = np.random.default_rng(0).integers(1, 6, 1500).tolist()
    items = [{"id": i, "text": str(i), "truth": s, "guess": min(5, s + 1), "score": 1} for i, s in enumerate(stars)]
    items = [item | {"id": str(item["id"])} for item in items]
    found = row(outcome(finished(items, shares(estimand="mean", max_width=0.2), schemas=[schema])), None)
    assert found["low"] <= np.mean(stars) <= found["high"] <= found["low"] + 0.2 < found["machine"]


def test_each_of_several_labels_has_its_prevalence():
    items = [item | {"truth": ["a", "b"][: i % 3], "guess": ["a"]} for i, item in enumerate(ITEMS[:900])]
    result = outcome(finished(items, shares(confidence=0.99), schemas=[MultiChoice("sentiment", ["a", "b"])]))
    assert row(result, "a")["low"] < 2 / 3 < row(result, "a")["high"]
    assert row(result, "b")["low"] < 1 / 3 < row(result, "b")["high"]


def test_it_shares_labels_with_selective_risk():
    risk = SelectiveRisk("accuracy", schema="sentiment", error=0.1)
    both = started(ITEMS, risk, shares(max_width=0.08, confidence=0.95))
    together, alone = len(answer_all(both, ITEMS)), len(answer_all(started(ITEMS, risk), ITEMS))
    estimate_alone = len(answer_all(started(ITEMS, shares(max_width=0.08, confidence=0.95)), ITEMS))
    assert together < alone + estimate_alone / 2
    assert outcome(both, "accuracy").status == outcome(both).status == "met"
    assert abs(row(outcome(both))["estimate"] - np.mean([value == "positive" for value in TRUTH.values()])) < 0.08


def test_row_order_changes_nothing():
    terms = {"contract": shares(max_width=0.1), "humans": Humans(sampling="uncertainty")}
    first, second = (row(outcome(finished(rows, **terms))) for rows in (ITEMS, random.Random(0).sample(ITEMS, 2000)))
    assert (first["low"], first["high"]) == pytest.approx((second["low"], second["high"]))


def test_labels_given_outside_a_request_never_estimate():
    study = make_study(contracts=[shares()])
    study.add_items(ITEMS)
    study.add_labels({item["id"]: "positive" for item in ITEMS[:1000]}, annotator="lee")
    answer_all(study, ITEMS)
    assert outcome(study).metrics["missing"] == 0 and abs(row(outcome(study))["estimate"] - 0.5) < 0.07


def test_a_declared_random_sample_is_used_whole():
    study = started(ITEMS, shares(), humans=Humans(sampling="uncertainty"))
    study.add_labels({item["id"]: item["truth"] for item in ITEMS[:400]}, annotator="lee", random_sample=True)
    study.run()
    assert not study.requests() and outcome(study).metrics["sampled"] == 400


def test_late_items_are_sampled_before_it_speaks_of_them():
    study = finished(contract=shares(confidence=0.99))
    late = [item | {"truth": "negative"} for item in make_items(2000, seed=1, prefix="late")]
    study.add_items(late)
    study.run()
    assert outcome(study).status == "insufficient" and "2,000 items added" in outcome(study).notes[0]
    answer_all(study, ITEMS + late)
    assert outcome(study).status == "met" and holds(row(outcome(study)), ITEMS + late)


def test_removing_the_sampled_mistakes_does_not_flatter_the_machine():
    study = started(ITEMS, shares())
    sampled = {request.item_id for request in answer_all(study, ITEMS)}
    before = outcome(study).metrics
    study.remove_items([item["id"] for item in ITEMS if item["id"] in sampled and item["guess"] != item["truth"]])
    assert outcome(study).status == "stale"
    study.run()
    after = outcome(study)
    assert after.status == "met" and after.metrics["width"] >= before["width"] and "singled out" in after.notes[0]


def missed_kind(seed):
    """The machine is right on all but 1.9% of the items, which it takes for negative."""
    items = [item | {"guess": item["truth"], "score": 1} for item in make_items(1000, seed)]
    return [item | {"truth": "positive", "guess": "negative"} for item in items[:19]] + items[19:]


@pytest.mark.slow
@pytest.mark.parametrize("whole_kind", [True, False])
def test_it_covers_after_a_kind_that_the_machine_missed_is_removed_whole_or_from_the_sample(whole_kind):
    for seed in range(4):
        items = missed_kind(seed)
        study = started(items, shares(max_width=0.02), seed=seed)
        sampled = {request.item_id for request in answer_all(study, items)}
        gone = {item["id"] for item in items[:19] if whole_kind or item["id"] in sampled}
        study.remove_items(gone)
        answer_all(study, items)
        result = outcome(study)
        assert result.status == "met" and holds(row(result), [item for item in items if item["id"] not in gone])


def test_removing_items_while_their_requests_are_open_does_not_widen_it():
    study = started(ITEMS, shares())
    study.remove_items([item["id"] for item in ITEMS[::3]])
    answer_all(study, ITEMS)
    assert outcome(study).metrics["missing"] == 0 and outcome(study).metrics["width"] < 0.1


def test_an_estimate_never_contradicts_the_labels_that_people_gave():
    items = [item | {"guess": "negative"} for item in ITEMS[:400]]
    study = started(items, SelectiveRisk("accuracy", schema="sentiment", error=0.01), shares(by="guess"))
    answer_all(study, items)
    share = np.mean([item["truth"] == "positive" for item in items])
    assert row(outcome(study), group="negative")["estimate"] == pytest.approx(share)


def test_the_claim_says_that_each_interval_holds_on_its_own():
    assert "taken on its own" in (claim := outcome(finished()).claim) and "no joint claim" in claim
    assert "together hold" in (claim := outcome(finished(contract=shares(simultaneous=True))).claim)
    assert "no joint claim" not in claim


def test_after_a_bulk_removal_it_speaks_of_the_items_that_are_left():
    study = finished(contract=shares(confidence=0.99))
    study.remove_items([item["id"] for item in ITEMS if item["guess"] == "negative"])
    answer_all(study, ITEMS)
    left = [item for item in ITEMS if item["guess"] == "positive"]
    assert outcome(study).metrics["items"] == len(left) and holds(row(outcome(study)), left)


def test_an_edited_label_moves_the_estimate():
    study = started(ITEMS, shares(max_width=0.15))
    request = answer_all(study, ITEMS)[0]
    before = row(outcome(study))["people_only"]["estimate"]
    study.answer({request.id: other(TRUTH[request.item_id])}, annotator="kim")
    study.run()
    assert row(outcome(study))["people_only"]["estimate"] != before


def test_a_new_model_is_estimated_on_the_same_labels(tmp_path):
    with finished(location=tmp_path / "study.db") as study:
        before = outcome(study).metrics["width"]
    better = Cascade(Recorded("oracle", label="truth"))
    with make_study(tmp_path / "study.db", contracts=[shares()], cascade=better) as study:
        study.run()
        assert not study.requests() and outcome(study).metrics["width"] < before / 2
