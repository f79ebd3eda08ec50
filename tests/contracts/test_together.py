"""Features that are each tested elsewhere, in one study."""

import pytest

from labelproof import PPI, Budgets, Humans, SelectiveRisk, verify
from tests.contracts.test_retrieval import FOUND, RIGHT, define, finished, statuses
from tests.rare import final_shares, rare_items
from tests.studies import answer_all
from tests.twins import COMMON, YES, Corpus, risk

pytestmark = pytest.mark.slow

STRICT = SelectiveRisk("accurate", schema="kind", error=0.03)


def answer_once(study, items):
    truth, requests = {item["id"]: item["truth"] for item in items}, study.requests()
    study.answer({request.id: truth[request.item_id] for request in requests}, annotator="kim")
    study.run()
    return requests


@pytest.mark.parametrize(
    ("late_items", "sizes", "every", "error"),
    [("trust", [2000, 5000], 20, 0), ("monitor", [100, 500, 2000], 25, 0.005)],
)
def test_audits_that_a_twin_answers_at_once_raise_no_alarm(late_items, sizes, every, error):
    """Nearly all errors are one text, and at most half as many as the target allows."""
    corpus = Corpus(1)
    common = corpus.text(COMMON, YES, False, 0.99)
    study = corpus.study(contracts=[risk(late_items=late_items)])
    for size in sizes:
        study.add_items(corpus.rows([common] * (size // every) + corpus.texts(size - size // every, error)))
        study.run()
        result = study.status().contracts["claim"]
        assert result.status != "violated"
        assert "refuted" not in " ".join(result.notes)
        corpus.finish(study)


def test_items_that_lose_their_labels_after_the_draw_are_read_again(tmp_path):
    """Sam reads the doubtful items that the model called fine. No sample stands for those."""
    items = rare_items(3000, share=0.15, separation=5)
    for item in sorted((x for x in items if x["guess"] == "toxic"), key=lambda x: x["score"])[:70]:
        item |= {"guess": "fine", "score": 0.5}
    study, by_id = define([FOUND], humans=Humans(review="off")), {item["id"]: item for item in items}
    study.add_items(items)
    study.run()
    while requests := study.requests():
        for request in requests:
            item = by_id[request.item_id]
            item["person"] = "sam" if (request.purpose, item["guess"]) == ("fill_in", "fine") else "kim"
        for person in ("sam", "kim"):
            own = {r.id: by_id[r.item_id]["truth"] for r in requests if by_id[r.item_id]["person"] == person}
            study.answer(own, annotator=person)
        study.run()
    study.exclude_annotator("sam")
    answer_all(study, items)
    assert (statuses(study), study.status().contracts["found"].look) == ({"met"}, 1)
    assert final_shares(study, items)[0] >= 0.9
    assert verify(study.export(tmp_path)).problems == ()


def test_a_few_late_items_do_not_hold_up_the_other_contracts_retest():
    items = rare_items(4000, 0.15, 3.5)
    study = define([FOUND, SelectiveRisk("accurate", schema="kind", error=0.05)], humans=Humans(review="off"))
    study.add_items(items)
    study.run()
    while study.status().contracts["accurate"].status != "met":
        sample = answer_once(study, items)
    study.add_items(rare_items(50, 0.15, 3.5, seed=1, prefix="late"))
    study.overrule({request.item_id: "toxic" for request in sample if request.purpose == "calibration"})
    answer_all(study, items)
    assert study.status().contracts["accurate"].look != 1


def test_late_items_that_precision_has_passed_are_tested_by_the_other_contract_too(tmp_path):
    items = rare_items(4000, 0.15, 3.5)
    late, last = (rare_items(n, 0.15, 3.5, seed=2, prefix=f"late{n}-") for n in (2100, 50))
    study = finished([RIGHT, STRICT], items)
    study.add_items(late)
    study.run()
    study.add_items(last)
    answer_all(study, items + late)
    status = study.status()
    assert (statuses(study), status.schemas["kind"].pending, status.action) == ({"met"}, 50, "certify_late_items")
    assert verify(study.export(tmp_path)).problems == ()


def test_recall_names_its_items_and_gives_no_verdict_on_an_open_sample():
    items, study = rare_items(3000, share=0.15), define([FOUND])
    study.add_items(items)
    study.run()
    while not (looks := study.certificate().schemas["kind"].looks):
        answer_once(study, items)
    assert [look.passed for look in looks] == [None]
    answer_all(study, items)
    assert [look.passed for look in study.certificate().schemas["kind"].looks] == [True]
    study.add_items(rare_items(500, share=0.5, prefix="late"))
    assert "3,000 items tested so far" in study.status().contracts["found"].claim


def test_items_that_recall_had_verified_are_not_drawn_for_a_blind_test(tmp_path):
    items = rare_items(3000, 0.15, 2.5)
    study = finished([FOUND, STRICT], items, humans=Humans(verify=True, review="off", audit_rate=0))
    assert (statuses(study), study.status().schemas["kind"].skipped) == ({"met"}, 0)
    assert verify(study.export(tmp_path)).problems == ()


def test_a_stream_verifies_after_second_opinions_on_an_estimates_sample(tmp_path):
    corpus, contracts = Corpus(1), [risk(late_items="monitor"), PPI("share", schema="kind")]
    study = corpus.study(contracts=contracts, humans=Humans(review="always"))
    for size in (100, 1000):
        study.add_items(corpus.rows(corpus.texts(size, 0.04)))
        corpus.finish(study)
    assert verify(study.export(tmp_path)).problems == ()


def test_precision_verifies_when_the_budget_ends_before_its_second_opinions(tmp_path):
    items = rare_items(2000, 0.3, 4)
    first = define([RIGHT], humans=Humans(review="always"))
    first.add_items(items)
    first.run()
    size = len(answer_once(first, items))
    study = define([RIGHT], first.engine, humans=Humans(review="always"), budgets=Budgets(human_labels=size))
    study.run()
    assert (study.requests(), statuses(study)) == ([], {"met"})
    assert verify(study.export(tmp_path)).problems == ()


def test_precision_verifies_when_it_draws_items_that_were_read_before(tmp_path):
    items, humans = rare_items(2000, 0.3, 2.5), Humans(review="always")
    first, truth = define([FOUND], humans=humans), {item["id"]: item["truth"] for item in items}
    first.add_items(items)
    first.run()
    first.answer({request.id: truth[request.item_id] for request in first.requests()[:400]}, annotator="kim")
    study = define([RIGHT], first.engine, humans=humans)
    answer_all(study, items)
    assert (statuses(study), verify(study.export(tmp_path)).problems) == ({"met"}, ())


def test_precision_verifies_while_second_opinions_are_being_tried(tmp_path):
    items, study = rare_items(2000, 0.3, 2), define([RIGHT])
    study.add_items(items)
    study.run()
    answer_once(study, items)
    assert "second opinion" in study.status().contracts["right"].detail
    assert verify(study.export(tmp_path)).problems == ()
