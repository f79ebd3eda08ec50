"""A claim stays true when the items, the answers or the definition change after its sample was drawn."""

import random

import pytest

from labelproof import (
    PPI,
    Cascade,
    Choice,
    Distributional,
    Humans,
    NoWorseThanHuman,
    SelectiveRisk,
    ThresholdLegacy,
    verify,
)
from labelproof.sources import Function
from tests.planning.test_acceptance import ITEMS, finished, result, statuses, wrong_at
from tests.studies import LABELS, answer_all, make_items, make_study

pytestmark = pytest.mark.slow

ON = {"schema": "sentiment"}


def answer_as(people, study, items):
    """Each person answers what they may take, until nobody has anything left."""
    truth = {item["id"]: item["truth"] for item in items}
    study.run()
    while any(study.requests(person, limit=1) for person in people):
        for person in people:
            study.answer({r.id: truth[r.item_id] for r in study.requests(person)}, annotator=person)
        study.run()


@pytest.mark.parametrize("drop", ["remove", "skip"])
def test_over_dataset_allows_fewer_errors_when_the_hard_items_are_dropped(tmp_path, drop):
    items = make_items(2000, doubt=0.5, power=1)
    study = finished(items, ["calibration"], error=0.04, risk={"over": "dataset"})
    look, hard = result(study).look, study.requests()
    study.remove_items([r.item_id for r in hard]) if drop == "remove" else study.skip([r.id for r in hard], "kim")
    study.run()
    assert result(study).status == "insufficient"
    answer_all(study, items)
    truth, final = {item["id"]: item["truth"] for item in items}, [x for x in study.labels() if x.origin]
    assert (result(study).status, result(study).look) == ("met", look)
    assert 0 < sum(x.value != truth[x.item_id] for x in final) <= 0.04 * len(final)
    assert any("fewer errors are allowed" in note for note in result(study).notes)
    assert verify(study.export(tmp_path))


def test_late_items_are_trusted_only_once_the_contract_is_met():
    items, late = make_items(1500, doubt=0.5, power=3), make_items(100, prefix="late")
    study = finished(items, ["calibration"], error=0.04, risk={"over": "dataset", "late_items": "trust"})
    study.add_items(late)
    study.run()
    assert statuses(study, "late") == {("pending", None): 100}
    answer_all(study, items + late)
    assert statuses(study, "late")["accepted_uncertified", "machine"] > 50


def test_an_audit_of_trusted_items_counts_though_its_item_is_removed():
    study, late = finished(risk={"late_items": "trust"}, humans=Humans(audit_rate=0.05)), wrong_at(0.6, 1000, "late")
    study.add_items(late)
    study.run()
    truth, audits = {item["id"]: item["truth"] for item in late}, [r for r in study.requests() if r.purpose == "audit"]
    study.answer({r.id: truth[r.item_id] for r in audits})
    study.remove_items([r.item_id for r in audits])
    assert not any(label.origin == "machine" for label in study.labels())


def test_a_panel_is_drawn_from_all_items_though_the_hard_ones_have_become_dev():
    rng, panels = random.Random(0), [NoWorseThanHuman("rival", **ON), Distributional("votes", max_distance=0.15, **ON)]
    items = [
        item | ({"score": 0.5, "guess": rng.choice(LABELS)} if n % 3 else {"score": 0.99, "guess": item["truth"]})
        for n, item in enumerate(make_items(900))
    ]
    first = finished(items)
    assert statuses(first)["accepted", "machine"] > 100
    second = make_study(first.engine, source="new", contracts=panels)
    answer_as("abcde", second, items)
    assert {found.status for found in second.status().contracts.values()} == {"infeasible"}


@pytest.mark.parametrize("change", ["remove", "regroup"])
def test_an_estimate_is_stale_as_soon_as_its_items_change(tmp_path, change):
    items = {item["id"]: item | {"language": "en" if n % 2 else "de"} for n, item in enumerate(ITEMS)}
    source = Function("model", lambda item: (items[item.id]["guess"], items[item.id]["score"]), version="1")
    study = finished(items.values(), contracts=[PPI("accuracy", by="language", **ON)], cascade=Cascade(source))
    if change == "remove":
        study.remove_items([key for key, item in items.items() if item["guess"] == "negative"])
    else:
        study.add_items([item | {"language": item["truth"]} for item in ITEMS])
    assert study.export(tmp_path).certificate.contracts["accuracy"].status == "stale"
    assert verify(tmp_path)
    answer_all(study, ITEMS)
    assert result(study).status == "met"
    assert max(row["estimate"] for row in result(study).metrics["intervals"]) > 0.9


def test_certify_tests_answers_to_requests_that_were_skipped_at_the_last_test():
    truth, skipped, study = {item["id"]: item["truth"] for item in ITEMS}, [], make_study()
    study.add_items(ITEMS)
    study.run()
    while requests := [request for request in study.requests() if request.purpose == "calibration"]:
        skipped += requests[::4]
        study.skip([r.id for r in requests[::4]], annotator="kim")
        study.answer({r.id: truth[r.item_id] for r in requests if r not in skipped}, annotator="kim")
        study.run()
    before = result(study)
    assert before.metrics["cohorts"][0]["tests"][0]["missing"] > 0
    study.answer({r.id: truth[r.item_id] for r in skipped}, annotator="lee")
    after = study.certify().contracts["accuracy"]
    assert (after.look, after.metrics["cohorts"][0]["tests"][0]["missing"]) == (before.look + 1, 0)
    assert study.certify().contracts["accuracy"].look == after.look


def test_a_verify_sheet_that_comes_back_late_leaves_no_request_that_nobody_may_take():
    items, humans = make_items(1500, doubt=0.5, power=3), Humans(verify=True, audit_rate=0)
    first = finished(items, ["calibration"], humans=humans, error=0.03)
    sheet, second = first.requests(), make_study(first.engine, humans=humans, source="new")
    second.run()
    assert {r.item_id for r in sheet} & {r.item_id for r in second.requests()}
    second.answer({request.id: request.suggestion for request in sheet}, annotator="kim")
    answer_as(["kim"], second, items)
    assert second.requests() == []


def test_a_skip_still_counts_when_its_schema_is_removed_and_added_again():
    study = make_study()
    study.add_items(ITEMS)
    study.run()
    study.skip(study.requests()[0].id, annotator="kim")
    make_study(study.engine, schemas=[Choice("topic", LABELS)], contracts=[]).run()
    answer_as(["kim"], study, ITEMS)
    assert (study.requests(), result(study).status) == ([], "met")


def test_a_fixed_threshold_beside_a_risk_contract_claims_no_acceptance_and_weighs_its_sample():
    items = make_items(4000, doubt=0.5, power=6)
    contracts = [SelectiveRisk("risk", error=0.05, **ON), ThresholdLegacy("accuracy", threshold=0.5, **ON)]
    found = result(finished(items, ["calibration"], contracts=contracts))
    assert found.claim == "No machine label with a confidence below 0.5 is accepted."
    error = sum(item["guess"] != item["truth"] for item in items) / len(items)
    assert abs(found.metrics["measured_error"] - error) < abs(
        found.metrics["errors"] / found.metrics["sampled"] - error
    )


def test_a_shared_item_that_one_person_skips_is_closed_once_the_others_have_answered():
    study = make_study(humans=Humans(overlap=1.0, audit_rate=0))
    for person in "abc":
        study.add_annotator(person)
    study.add_items(ITEMS)
    study.run()
    study.skip(study.requests("a")[0].id, annotator="a")
    answer_as("abc", study, ITEMS)
    assert (study.requests(), result(study).status) == ([], "met")


def test_late_items_are_drawn_as_often_as_those_of_a_declared_sample_whatever_was_removed_before():
    old, late = ([x for x in make_items(5000, prefix=label) if x["truth"] == label][:2000] for label in LABELS)
    old, late = [x | {"guess": "positive"} for x in old], [x | {"guess": "positive"} for x in late[:400]]
    study = make_study(contracts=[PPI("accuracy", **ON)])
    study.add_items(old)
    study.remove_items([item["id"] for item in old[400:]])
    study.run()
    study.add_labels(
        {item["id"]: item["truth"] for item in random.Random(0).sample(old[:400], 150)}, random_sample=True
    )
    study.add_items(late)
    answer_all(study, old + late)
    assert result(study).metrics["intervals"][0]["estimate"] == pytest.approx(0.5, abs=0.1)


def test_relabelling_accepted_items_by_choice_gives_a_note():
    study = finished()
    study.add_labels({x.item_id: x.value for x in [x for x in study.labels() if x.origin == "machine"][:30]})
    study.run()
    assert any(note.startswith("30 accepted labels were replaced") for note in result(study).notes)


def test_after_many_accepted_labels_are_taken_out_the_claim_gives_the_share_that_still_holds():
    study = finished()
    accepted = [label.item_id for label in study.labels() if label.origin == "machine"]
    study.remove_items(accepted[: len(accepted) // 2])
    assert f"up to {0.1 * len(accepted) / (len(accepted) - len(accepted) // 2):.1%} may be wrong" in result(study).claim


@pytest.mark.parametrize("procedure", ["planned", "stepwise"])
def test_good_items_that_follow_hopeless_ones_are_judged_on_their_own(procedure, tmp_path):
    hopeless, good = make_items(400, doubt=0.9, power=0.1), make_items(2000, doubt=0.1, prefix="late")
    study = make_study(risk={"procedure": procedure})
    for items in (hopeless, good):
        study.add_items(items)
        answer_all(study, items)
    assert (result(study).status, study.status().schemas["sentiment"].accepted > 1500) == ("met", True)
    assert verify(study.export(tmp_path))


def test_a_team_that_is_smaller_than_the_overlap_is_told_so():
    items, study = make_items(600), make_study(humans=Humans(overlap=0.3, audit_rate=0, review="off"))
    study.add_items(items)
    study.run()
    answer_as("ab", study, items)
    assert study.requests() and any("more people than the 2 at work" in note for note in result(study).notes)
    answer_as("abc", study, items)
    assert (result(study).status, result(study).notes) == ("met", ())


def test_a_tie_among_everyone_says_how_to_go_on():
    items = [{"id": str(n), "guess": "a", "score": 0.9, "truth": "a"} for n in range(600)]
    study = make_study(schemas=[Choice("sentiment", list("abc"))], humans=Humans(overlap=1.0, audit_rate=0))
    study.add_items(items)
    study.run()
    for person in "abc":
        study.answer({study.requests(person)[0].id: person}, annotator=person)
    answer_as("abc", study, items)
    assert any("A tie needs one more person" in note for note in result(study).notes)
    study.skip([request.id for request in study.requests()], annotator="a")
    answer_as("abc", study, items)
    assert (study.requests(), result(study).status) == ([], "met")
