"""What late items, removals and budgets do to `recall` and `precision`, alone and beside `selective_risk`."""

import re

import pytest

from labelproof import Budgets, Cascade, Humans, verify
from labelproof.stats.retrieval import share_after_changes
from tests.contracts.test_retrieval import ACCURATE, FOUND, RIGHT, define, finished, statuses
from tests.contracts.test_together import STRICT, answer_once
from tests.rare import final_shares, rare_items
from tests.studies import answer_all
from tests.topics import make_texts, words_learner

pytestmark = pytest.mark.slow


def certified(study):
    return {label.item_id for label in study.labels() if (label.origin, label.status) == ("machine", "accepted")}


def test_late_items_that_wait_for_recall_are_named_by_both_contracts():
    study = finished([FOUND, STRICT], rare_items(3000, 0.15, 3.5))
    study.add_items(rare_items(300, 0.15, 3.5, seed=2, prefix="late"))
    study.run()
    results = study.status().contracts
    assert "They are tested after they have passed found." in " ".join(results["accurate"].notes)
    assert all("leaves out 300 later items" in result.next_step for result in results.values())


@pytest.mark.parametrize(
    ("contracts", "share"), [([RIGHT, STRICT], 0.15), ([RIGHT], 0.005)], ids=["beside_risk", "without_a_sample"]
)
def test_delivered_labels_stay_while_late_items_are_tested(contracts, share, tmp_path):
    items, late = rare_items(3000, share, 3.5), rare_items(2000, share, 3.5, seed=2, prefix="late")
    study = finished(contracts, items, humans=Humans(audit_rate=0, review="off"))
    before = certified(study)
    study.add_items(late)
    study.run()
    while study.requests():
        assert (statuses(study), certified(study)) == ({"met"}, before)
        assert "3,000 items tested so far" in study.status().contracts["right"].claim
        if study.status().contracts["right"].labels_needed is None:
            assert verify(study.export(tmp_path / str(study.status().tick))).problems == ()
        answer_once(study, items + late)
    assert len(certified(study)) > len(before) + 1000 > 3000
    assert verify(study.export(tmp_path / "end")).problems == ()


def proved_share(study, name):
    found = re.search(r"the share that is proved is ([\d.]+)%", study.status().contracts[name].claim)
    return found and float(found[1]) / 100


@pytest.mark.parametrize("change", ["remove", "relabel"])
@pytest.mark.parametrize("contract", [FOUND, RIGHT], ids=["recall", "precision"])
def test_the_claim_says_what_is_proved_once_right_labels_are_taken_out(contract, change, tmp_path):
    items = rare_items(3000, share=0.3, separation=3.5)
    study = finished([contract], items)
    study.remove_items([x.item_id for x in study.labels() if (x.origin, x.value) == ("human", "fine")][:3])
    answer_all(study, items)
    assert proved_share(study, contract.id) is None
    found = [x.item_id for x in study.labels() if (x.origin, x.value) == ("human", "toxic")][
        : 2 if change == "relabel" else 60
    ]
    study.remove_items(found) if change == "remove" else study.overrule(dict.fromkeys(found, "fine"))
    answer_all(study, items)
    assert statuses(study) == {"met"}
    assert 0.88 < proved_share(study, contract.id) < 0.9
    assert verify(study.export(tmp_path)).problems == ()


def test_the_share_after_changes_is_that_of_the_most_misses_that_the_draw_allowed():
    assert share_after_changes(right=900, lost=0, share=0.9) == 0.9
    assert share_after_changes(right=400, lost=500, share=0.9) == pytest.approx(400 / (400 + 100))


def test_a_budget_that_recall_cannot_do_with_is_named_before_any_label():
    items, study = rare_items(3000, share=0.1), define([FOUND], budgets=Budgets(human_labels=350))
    study.add_items(items)
    study.run()
    status = study.status()
    assert (status.action, status.human_labels) == ("raise_budget_first", 0)
    assert f"by about {status.schemas['kind'].budget_short} labels" in status.next_step
    answer_all(study, items)
    assert study.status().contracts["found"].next_step == "Raise budgets.human_labels."


def test_a_tight_budget_leaves_recalls_plan_as_it_is():
    items = rare_items(3000, share=0.1)
    needed = finished([FOUND], items).status().human_labels
    study = finished([FOUND], items, budgets=Budgets(human_labels=needed))
    assert (statuses(study), final_shares(study, items)[0] >= 0.9) == ({"met"}, True)


@pytest.mark.parametrize(("budget", "is_enough"), [(600, False), (1600, True)])
def test_a_learners_first_forecast_says_whether_the_budget_will_do(budget, is_enough):
    texts = make_texts(2000, shares=[0.45, 0.45, 0.1], clear=0.6)
    items = [text | {"truth": "toxic" if text["truth"] == "returns" else "fine"} for text in texts]
    study = define([FOUND, ACCURATE], cascade=Cascade(words_learner()), budgets=Budgets(human_labels=budget))
    study.add_items(items)
    study.run()
    answer_once(study, items)
    assert study.status().human_labels == 50
    assert study.status().action == ("answer" if is_enough else "raise_budget_first")


def test_the_last_of_a_budget_goes_to_the_labels_that_precision_waits_for():
    items, humans = rare_items(3000, 0.3, 2.5), Humans(audit_rate=0, review="off")
    needed = finished([RIGHT, STRICT], items, humans=humans).status().human_labels
    study = finished([RIGHT, STRICT], items, humans=humans, budgets=Budgets(human_labels=needed - 30))
    counts = study.status().schemas["kind"]
    assert (statuses(study), counts.accepted > 1000, counts.pending > 0) == ({"met"}, True, True)


def test_a_stale_contract_that_waits_for_recall_passes_on_its_next_step():
    study = finished([FOUND, STRICT], rare_items(2000, 0.15, 3.5))
    study.exclude_annotator("kim")
    study.run()
    found, accurate = study.status().contracts.values()
    assert (accurate.status, accurate.next_step) == ("stale", found.next_step)


def test_late_items_that_went_ahead_for_the_other_contract_never_wait_again(tmp_path):
    items, late = rare_items(3000, 0.15, 3.5), rare_items(60, 0.15, 3.5, seed=2, prefix="late")
    study = define([FOUND, STRICT], humans=Humans(audit_rate=0, review="off"))
    study.add_items(items)
    study.run()
    while not study.certificate().schemas["kind"].looks:
        answer_once(study, items)
    study.add_items(late)
    answer_all(study, items + late)
    assert "3,060 items tested so far" in study.status().contracts["found"].claim
    assert len(before := certified(study)) > 1000 and study.check()
    study.add_items(rare_items(20, 0.15, 3.5, seed=3, prefix="last"))
    study.run()
    assert certified(study) == before
    assert verify(study.export(tmp_path)).problems == ()


def test_recall_goes_on_in_the_run_in_which_precision_passes_on_labels_that_were_in():
    """One of the machine's uses has lost its label, and precision's sample does not hold that one."""
    items, humans = rare_items(2000, 0.3, 5), Humans(audit_rate=0, review="off")
    first, truth = define([FOUND], humans=humans), {item["id"]: item["truth"] for item in items}
    first.add_items(items)
    first.run()
    sure = next(item["id"] for item in items if item["guess"] == "toxic" and item["score"] > 0.999)
    first.answer({r.id: truth[sure] for r in first.requests() if r.item_id == sure}, annotator="sam")
    answer_all(first, items)
    first.exclude_annotator("sam")
    study = define([FOUND, RIGHT], first.engine, humans=humans)
    answer_all(study, items)
    assert statuses(study) == {"met"}


def test_no_later_label_is_accepted_while_the_first_cohort_keeps_precision_unmet(tmp_path):
    """Sam alone labels one of the machine's uses that the first cohort's rule left to people."""
    items, late = rare_items(3000, 0.3, 2.5), rare_items(2000, 0.3, 2.5, seed=2, prefix="late")
    study, by_id = define([RIGHT, STRICT], humans=Humans(audit_rate=0, review="off")), {x["id"]: x for x in items}
    study.add_items(items)
    study.run()
    while study.status().contracts["accurate"].status != "met" or study.requests()[0].purpose != "fill_in":
        answer_once(study, items)
    use = next(request for request in study.requests() if by_id[request.item_id]["guess"] == "toxic")
    study.answer({use.id: by_id[use.item_id]["truth"]}, annotator="sam")
    answer_all(study, items)
    study.add_items(late)
    answer_all(study, items + late)
    before = certified(study)
    assert any(item_id.startswith("late") for item_id in before)
    study.exclude_annotator("sam")
    study.run()
    assert (study.status().schemas["kind"].blocked_by, certified(study)) == (("right",), set())
    assert verify(study.export(tmp_path)).problems == ()
    answer_all(study, items + late)
    assert (statuses(study), certified(study)) == ({"met"}, before)
