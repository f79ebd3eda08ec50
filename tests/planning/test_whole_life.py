"""What a status says holds over a study's whole life: across cohorts, classes, audits and second attempts."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

from labelproof import Choice, Humans, Study, simulate, verify
from labelproof.stats.audit import audit_alarm
from labelproof.stats.exact import look_level
from tests.lifetimes import answer, batch
from tests.planning.test_acceptance import result
from tests.planning.test_later_changes import answer_as
from tests.studies import answer_all, make_items, make_study

pytestmark = pytest.mark.slow

SAMPLE = ["calibration"]
ALL = ["calibration", "fill_in", "audit"]


def stream(batches, purposes=SAMPLE, **terms):
    """A study that is given these (size, error) batches one by one."""
    rng, study = np.random.default_rng(0), make_study(**terms)
    for number, (size, error) in enumerate(batches):
        study.add_items(batch(rng, number, size, error))
        answer(study, purposes)
    return study


def classed(size, classes, bad=0, seed=0):
    """Equal classes and a useless confidence. The first `bad` classes are mostly wrong, and the others never."""
    rng = np.random.default_rng(seed)
    guess = rng.integers(classes, size=size)
    truth = np.where((guess < bad) & (rng.random(size) < 0.65), (guess + 1) % classes, guess)
    return guess, rng.uniform(0.6, 1, size), truth


def class_study(size, classes, bad=0, **risk):
    names = [f"class {code}" for code in range(classes)]
    rows = zip(*(column.tolist() for column in classed(size, classes, bad)), strict=True)
    items = [{"id": str(n), "guess": names[g], "score": s, "truth": names[t]} for n, (g, s, t) in enumerate(rows)]
    study = make_study(schemas=[Choice("sentiment", names)], risk={"per_class": True} | risk)
    study.add_items(items)
    answer_all(study, items, SAMPLE)
    return study


@pytest.mark.parametrize("procedure", ["planned", "stepwise"])
def test_all_cohorts_together_spend_the_risk_once(procedure, tmp_path):
    study = stream([(800, 0.01), (1000, 0.01), (2000, 0.01), (4000, 0.01)], risk={"procedure": procedure})
    looks = study.certificate().schemas["sentiment"].looks
    assert {look.cohort for look in looks} == {1, 2, 3, 4}
    assert [look.number for look in looks] == sorted({look.number for look in looks})
    assert [look.levels[0] for look in looks] == [look_level(0.9, look.number) for look in looks]
    assert result(study).claim == "With 90% confidence, at most 10% of the accepted machine labels are wrong."
    assert verify(study.export(tmp_path))


def test_cohorts_that_each_had_the_whole_risk_get_the_weaker_claim(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released" / "0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, [member for member in archive if member.name.startswith("late/")], filter="data")
    assert "No such confidence holds for the accepted labels as a whole" in str(verify(tmp_path / "late" / "export"))
    claim = Study(tmp_path / "late" / "study.db").status().contracts["accuracy"].claim
    assert claim.startswith("Each of 3 cohorts was tested on its own")


@pytest.mark.parametrize("procedure", ["planned", "stepwise"])
def test_a_trickle_costs_a_small_multiple_of_one_batch(procedure):
    items = make_items(6000)
    whole, trickle = (make_study(risk={"procedure": procedure}) for _ in range(2))
    whole.add_items(items)
    answer_all(whole, items)
    for part in [items[:2000], *(items[start : start + 200] for start in range(2000, 6000, 200))]:
        trickle.add_items(part)
        answer_all(trickle, items)
    assert trickle.status().schemas["sentiment"].accepted > 3000
    assert trickle.status().human_labels < 6 * whole.status().human_labels


@pytest.mark.parametrize("size", range(160, 340, 20))
def test_a_clean_late_sample_is_tested(size):
    study = stream([(1000, 0.0)], error=0.05)
    study.add_items(batch(np.random.default_rng(size), "late", size, 0.0))
    study.certify()
    before = study.status().human_labels
    answer(study, SAMPLE)
    late = result(study).metrics["cohorts"][1]
    assert (late["status"] == "met") == (study.status().human_labels > before)


def test_classes_too_rare_for_a_test_are_not_accepted_unless_pooled():
    alone, pooled = class_study(1500, 77, bad=1), class_study(1500, 77, bad=1, pool_rare=True)
    assert (result(alone).status, alone.status().schemas["sentiment"].accepted) == ("insufficient", 0)
    assert "pool_rare" in result(alone).detail
    assert "among 77 rare classes taken together" in result(pooled).claim
    assert "within each predicted class" not in result(pooled).claim
    assert "0 of 77 classes are certified" in result(pooled).detail


def test_the_certificate_counts_the_certified_classes_and_lists_failed_tests():
    study = class_study(4000, 5, bad=1)
    found = result(study)
    assert found.metrics["certified_classes"] == [f"class {code}" for code in range(1, 5)]
    assert [test["classes"] for test in found.metrics["cohorts"][0]["failed_tests"]] == [["class 0"]]
    first_screen, rest = study.certificate().to_html().split("What is not promised")
    assert "4 of 5 classes are certified" in first_screen
    assert "failed" in rest


def test_a_few_bad_classes_do_not_make_a_target_infeasible():
    outcomes = [simulate(*classed(3000, 10, 3, seed), error=0.05, runs=1, seed=seed).outcomes[0] for seed in range(10)]
    assert all(outcome.met and outcome.accepted > 800 for outcome in outcomes)


def test_a_useless_confidence_is_accepted_where_a_plain_test_would_pass(tmp_path):
    retried = 0
    for seed in range(12):
        study = make_study(seed=seed)
        study.add_items(batch(np.random.default_rng(seed), "first", 2000, 0.05))
        answer(study, SAMPLE)
        assert result(study).status == "met"
        if len({look.round for look in study.certificate().schemas["sentiment"].looks}) > 1:
            retried += 1
            assert verify(study.export(tmp_path / str(seed)))
    assert retried


def test_audits_that_refute_one_small_cohort_leave_the_others_accepted(tmp_path):
    study = stream([(1000, 0.0), (1000, 0.0), (2000, 0.0)], humans=Humans(audit_rate=0.05))
    before = study.status().schemas["sentiment"].accepted
    audits = [request for request in study.requests() if request.purpose == "audit" and request.item_id[0] == "1"]
    study.answer({r.id: "positive" if r.item_id.endswith("negative") else "negative" for r in audits}, annotator="kim")
    study.run()
    found = result(study)
    assert [cohort["status"] for cohort in found.metrics["cohorts"]] == ["met", "violated", "met"]
    assert before - 1000 < study.status().schemas["sentiment"].accepted < before - 500
    assert not any(label.origin == "machine" for label in study.labels() if label.item_id[0] == "1")
    assert any("Audits found" in note for note in found.notes)
    assert not study.check()
    assert verify(study.export(tmp_path))


def test_an_audit_is_labelled_by_as_many_people_as_the_test():
    items, study = make_items(1000, doubt=0.1), make_study(humans=Humans(overlap=1.0, audit_rate=0.02))
    study.add_items(items)
    answer_as("abc", study, items)
    audits = result(study).metrics["cohorts"][0]["audits"]
    assert study.status().schemas["sentiment"].human_labels["audit"] == 3 * audits["drawn"] > 0
    assert f"Audits: {audits['drawn']} of {audits['drawn']} are done" in str(study.status())


def test_good_months_do_not_hide_drift_from_trust():
    study = stream([(1000, 0.02), (6000, 0.02)], ALL, risk={"late_items": "trust"}, humans=Humans(audit_rate=0.1))
    study.add_items(batch(np.random.default_rng(1), "drift", 1000, 0.4))
    answer(study, ["audit"])
    assert result(study).status == "violated"


def test_the_restarting_audit_test_keeps_its_level():
    rng = np.random.default_rng(0)
    alarms = sum(audit_alarm(rng.random(3000) < 0.1, 0.1, 0.1, restarts=True).alarm for _ in range(300))
    assert alarms <= 30
