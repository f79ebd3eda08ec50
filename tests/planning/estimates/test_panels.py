import random
from collections import Counter

import pandas as pd
import pytest

from labelproof import Budgets, Cascade, Choice, Custom, Distributional, Humans, NoWorseThanHuman, Question
from labelproof.sources import Recorded
from tests.studies import LABELS, make_items, make_study, other
from tests.surveys import crowd_answers, outcome, started

pytestmark = pytest.mark.slow

ITEMS = make_items(600)
TRUTH = {item["id"]: item["truth"] for item in ITEMS}
FIVE = ("ann", "bo", "kim", "lee", "max")
RIVAL = NoWorseThanHuman("c", schema="sentiment")


def careless(item, person):
    return TRUTH[item] if random.Random(f"{item} {person}").random() < 0.85 else other(TRUTH[item])


def careful(item, _):
    return TRUTH[item]


def judged(contract, label=careless, items=ITEMS, people=FIVE, **terms):
    study = started(items, contract, **terms)
    crowd_answers(study, label, people)
    return study


def spread(**terms):
    return Distributional("c", schema="sentiment", **terms)


def test_a_machine_better_than_careless_people_could_replace_one():
    study = started(ITEMS, RIVAL)
    assert set(Counter(request.item_id for request in study.requests()).values()) == {3}
    crowd_answers(study, careless)
    result = outcome(study)
    assert (result.status, result.look, result.metrics["winning_rate"]) == ("met", 1, 1)
    assert result.level == pytest.approx(0.0608, abs=1e-4) and study.status().human_labels == 180


def test_it_is_insufficient_until_three_people_have_thirty_items():
    study = judged(RIVAL, people=["kim", "lee"])
    result = study.certify().contracts["c"]
    assert (result.status, result.look) == ("insufficient", None) and "3 people with 30" in result.detail


def test_with_many_people_the_sample_grows_without_spending_looks():
    study = started(ITEMS, RIVAL)
    while study.requests():
        for person in map(str, range(12)):
            requests = study.requests(annotator=person, limit=15)
            study.answer({request.id: careless(request.item_id, person) for request in requests}, annotator=person)
        study.run()
    result = outcome(study)
    assert (result.status, result.look) == ("met", 1) and result.metrics["items"] > 60


def test_people_with_few_items_are_among_the_half_that_it_must_match():
    """Three careless regulars, and twelve careful visitors who label a few items each."""
    items = [item | {"guess": careless(item["id"], "machine")} for item in ITEMS]
    study = started(items, RIVAL)
    for visitor in map(str, range(12)):
        study.answer({r.id: TRUTH[r.item_id] for r in study.requests(annotator=visitor, limit=4)}, annotator=visitor)
    crowd_answers(study, careless, FIVE[:3], rounds=1)
    result = outcome(study)
    assert (result.status, result.look) == ("insufficient", None) and "half of the 15 people" in result.detail


def test_it_must_beat_the_best_constant_answer():
    truth = {item: "positive" if i % 25 == 0 else "negative" for i, item in enumerate(TRUTH)}

    def status(guess):
        items = [{"id": item, "text": item, "guess": guess(item), "score": 1} for item in truth]
        study = judged(RIVAL, lambda item, _: truth[item], items, FIVE[:3])
        return outcome(study).status, study.status().human_labels > 0

    assert status(lambda _: "negative") == ("infeasible", False)
    assert status(lambda item: "positive" if item == "i1" else "negative") == ("insufficient", True)
    assert status(truth.get) == ("met", True)


def test_an_overconfident_machine_is_not_met_though_its_distance_is_smaller():
    odds = {item: 0.7 if i % 4 == 0 else 0.97 for i, item in enumerate(TRUTH)}
    items = [i | {"odds": {i["truth"]: odds[i["id"]], other(i["truth"]): 1 - odds[i["id"]]}} for i in ITEMS]

    def vote(item, person):
        return TRUTH[item] if random.Random(f"{item} {person}").random() < odds[item] else other(TRUTH[item])

    def result(limit, **columns):
        return outcome(judged(spread(max_distance=limit), vote, items, cascade=Cascade(Recorded("m", **columns))))

    shares, majority = result(0.3, probabilities="odds"), result(0.3, label="truth")
    assert majority.metrics["distance"] < shares.metrics["distance"]
    assert (shares.status, majority.status) == ("met", "infeasible") and "overconfident" in majority.detail
    assert "the votes of 5 people an item" in shares.claim
    assert "shows overconfidence" in result(None, label="truth").claim


def test_a_machine_that_abstains_on_most_items_fails():
    items = [item | {"guess": item["truth"] if i % 5 == 0 else ""} for i, item in enumerate(ITEMS)]
    result = outcome(judged(RIVAL, items=items))
    assert result.status == "infeasible" and result.claim.startswith("Target") and result.metrics["abstained"] > 35


def test_items_that_everyone_skips_count_against_the_machine():
    study = judged(RIVAL, lambda item, _: None if int(item[1:]) % 3 == 0 else TRUTH[item], people=FIVE[:3])
    assert outcome(study).status == "infeasible" and outcome(study).metrics["missing"] > 10


def test_overlap_is_the_share_of_the_sample_that_several_people_label():
    study = started(ITEMS, RIVAL, humans=Humans(overlap=0.25, overlap_k=4))
    crowds = Counter(Counter(request.item_id for request in study.requests()).values())
    assert crowds.keys() == {1, 4} and crowds[4] == 60 and 120 < crowds[1] < 260


def test_it_stays_within_the_budget():
    study = judged(RIVAL, budgets=Budgets(human_labels=61))
    assert study.status().human_labels == 60 and "budget" in outcome(study).detail


def test_looks_survive_a_new_name_a_new_target_and_a_new_model(tmp_path):
    def look(contract, source):
        with make_study(tmp_path / "study.db", contracts=[contract], source=source) as study:
            study.add_items(ITEMS)
            study.run()
            crowd_answers(study, careless)
            study.certify()
            return outcome(study, contract.id).look

    assert look(RIVAL, "model") == look(NoWorseThanHuman("renamed", schema="sentiment"), "model") == 1
    looser = NoWorseThanHuman("c", schema="sentiment", epsilon=0.3)
    assert [look(looser, source) for source in ("model", "another", "model")] == [2, 3, 4]


def test_edits_that_break_a_result_cost_a_look_and_undoing_them_restores_it():
    study = started(ITEMS, spread(max_distance=0.15))
    given = {}
    for person in FIVE:
        given[person] = study.requests(annotator=person)
        study.answer({request.id: TRUTH[request.item_id] for request in given[person]}, annotator=person)

    def after(count, change):
        study.answer({r.id: change(TRUTH[r.item_id]) for r in given["kim"][:count]}, annotator="kim")
        study.run()
        return outcome(study).status, outcome(study).look

    states = [after(1, str), after(1, other), after(60, other), after(60, str)]
    assert states == [("met", 1), ("met", 1), ("infeasible", 2), ("met", 1)]


def test_a_loss_of_the_users_own_decides():
    def status(loss):
        schema = Custom("sentiment", loss=loss, version="1", base=Choice("sentiment", LABELS))
        items = [item | {"guess": other(item["truth"])} for item in ITEMS]
        return outcome(judged(RIVAL, careful, items, schemas=[schema])).status

    assert [status(lambda a, b: float(a == b)), status(lambda a, b: float(a != b))] == ["met", "infeasible"]


def test_a_distance_is_reported_with_three_people_an_item_and_sharpened_with_five():
    study = judged(spread(), people=FIVE[:3])
    early = outcome(study)
    assert (early.status, early.look, early.metrics["items"]) == ("met", None, 30) and len(study.requests()) == 60
    crowd_answers(study, careless, FIVE)
    metrics = outcome(study).metrics
    assert metrics != early.metrics and metrics["low"] < metrics["distance"] < metrics["high"]
    assert metrics["noise_ceiling"] > 0.1


def test_probabilities_count_where_the_source_has_them():
    items = [item | {"odds": {item["truth"]: 0.6, other(item["truth"]): 0.4}} for item in ITEMS]

    def three_to_two(item, person):
        return TRUTH[item] if person in FIVE[:3] else other(TRUTH[item])

    soft, hard = (
        outcome(judged(spread(max_distance=0.1), three_to_two, items, cascade=Cascade(Recorded("model", **columns))))
        for columns in ({"probabilities": "odds"}, {"label": "truth"})
    )
    assert (soft.status, soft.look) == ("met", 1) and soft.metrics["distance"] == pytest.approx(0, abs=1e-6)
    assert hard.status == "infeasible" and hard.metrics["distance"] == pytest.approx(0.4863, abs=1e-3)


def test_a_target_below_the_noise_of_the_votes_asks_for_more_people(tmp_path):
    with judged(spread(max_distance=0.03), location=tmp_path / "study.db") as study:
        result = outcome(study)
    assert result.status == "infeasible" and "More people an item" in result.notes[0]
    assert "distribution_k" in result.next_step
    with started(
        ITEMS, spread(max_distance=0.03), location=tmp_path / "study.db", humans=Humans(distribution_k=9)
    ) as study:
        assert outcome(study).status == "insufficient" and len(study.requests()) == 60 * 4


def test_groups_are_measured_from_their_own_people():
    humans = Humans(questions=[Question(name="age", options=["young", "old"])])
    study = judged(spread(groups_by="age"), lambda i, p: TRUTH[i] if p < "kim" else other(TRUTH[i]), humans=humans)
    assert "Nobody answered" in outcome(study).notes[0]
    for person in FIVE[:4]:
        study.add_annotator(person, age="young" if person < "kim" else "old")
    study.run()
    result = outcome(study)
    groups = result.metrics["groups"]
    assert groups["young"]["distance"] < 0.15 and groups["old"]["distance"] > 0.85 and groups["old"]["people"] == 2
    assert groups["old"]["noise_ceiling"] == 0 and "did not answer" in result.notes[0]


def test_two_contracts_share_their_people():
    items = [item | {"guess": item["truth"]} for item in ITEMS]
    study = started(items, RIVAL, Distributional("d", schema="sentiment", max_distance=0.5))
    crowd_answers(study, careful, FIVE)
    assert outcome(study).status == outcome(study, "d").status == "met" and study.status().human_labels == 300


def test_a_trickle_of_late_items_is_named_and_a_flood_is_tested():
    study = judged(RIVAL)
    study.add_items(make_items(10, prefix="few"))
    study.run()
    assert outcome(study).status == "met" and "10 items added" in outcome(study).notes[-1] and not study.requests()
    study.add_items([item | {"guess": "negative"} for item in make_items(2000, prefix="late")])
    study.run()
    assert outcome(study).status == "insufficient"
    crowd_answers(study, lambda item, _: TRUTH.get(item, "positive"))
    assert (outcome(study).status, outcome(study).look) == ("infeasible", 2)


def test_real_groups_of_people_differ(data):
    rows = pd.read_csv(data / "raters/hs_brexit.csv.gz")
    labels, people = rows.set_index(["item", "rater"]).label.to_dict(), dict(zip(rows.rater, rows.group, strict=True))
    items = [{"id": item, "text": item, "guess": "not_hate", "score": 1} for item in rows["item"].unique()]
    terms = {"schemas": [Choice("sentiment", sorted(set(rows.label)))]}
    study = started(
        items, spread(groups_by="group"), humans=Humans(distribution_k=6, questions=[Question(name="group")]), **terms
    )
    for person, group in people.items():
        study.add_annotator(person, group=group)
    crowd_answers(study, lambda item, person: labels[item, person], people)
    groups = outcome(study).metrics["groups"]
    assert groups["target"]["distance"] < groups["control"]["distance"]
