"""A study that learns, from its first batch to its export."""

import numpy as np
import pytest

import labelproof
from labelproof import (
    PPI,
    Budgets,
    Cascade,
    Choice,
    DefinitionError,
    Humans,
    MultiChoice,
    Number,
    Ordinal,
    Precision,
    SelectiveRisk,
    Study,
    ThresholdLegacy,
)
from labelproof.sources import Distilled, Function, Recorded
from tests.studies import answer_all, true_error
from tests.topics import TOPICS, answer_batch, learn, learner_answers, learning_study, make_texts, words_learner

ITEMS = make_texts()
WEAK = Recorded("weak", label="guess", confidence="score")


def finish(study, items=ITEMS):
    study.add_items(items)
    return len(answer_all(study, items))


def is_met(study):
    return study.status().contracts["accuracy"].status == "met"


def test_a_study_without_a_model_is_certified_and_its_export_verifies(location, tmp_path):
    with learning_study(**location()) as study:
        assert finish(study) < 0.6 * len(ITEMS)
        assert is_met(study) and true_error(study, ITEMS) <= 0.1
        learning = study.status().schemas["topic"].learning
        assert learning.frozen and 1 < learning.batches <= 12
        (source,) = study.certificate().schemas["topic"].sources
        assert source.details["trained on"].startswith(f"{learning.labels:,} labels from people")
        study.export(tmp_path / "export")
    assert labelproof.verify(tmp_path / "export").ok


def test_the_status_shows_the_learning_and_nothing_is_tested_meanwhile():
    study = learning_study()
    study.add_items(ITEMS)
    study.run()
    assert len(answer_batch(study, ITEMS)) == 50
    study.run()
    status = study.status()
    learning, result = status.schemas["topic"].learning, status.contracts["accuracy"]
    assert (learning.labels, learning.batches, learning.frozen) == (50, 2, False)
    assert 0 < learning.accepted_share < status.schemas["topic"].forecast.accepted_share.expected < 1
    assert result.status == "insufficient" and result.look is None and result.labels_needed == status.open_requests
    assert "learned from 50 labels" in str(status) and status.action == "answer"


def test_behind_a_weak_model_it_saves_labels():
    alone, helped = learning_study(":memory:", WEAK), learning_study(":memory:", WEAK, words_learner())
    assert finish(helped) < 0.6 * finish(alone)
    assert is_met(helped) and true_error(helped, ITEMS) <= 0.1


def test_in_front_of_a_dear_model_it_saves_calls():
    truth, calls = {item["id"]: item["truth"] for item in ITEMS}, []
    dear = Function("dear", lambda item: calls.append(item.id) or truth[item.id], version="1", usd_per_item=0.01)
    study = learning_study(":memory:", words_learner(), dear)
    assert finish(study) < 250 and len(calls) < 0.6 * len(ITEMS) and len(calls) == len(set(calls))
    assert is_met(study) and study.status().schemas["topic"].learning.machine_labels > 50


@pytest.mark.parametrize(("letters", "space"), [("абвгдежзиклмнопрстуф", " "), ("東京大阪行来見食飲読書話買売", "")])
@pytest.mark.slow
def test_it_learns_other_scripts_and_text_without_spaces(letters, space):
    study, items = learning_study(), make_texts(letters=letters, space=space, clear=0.65)
    assert finish(study, items) < 0.6 * len(items) and is_met(study)


def test_several_of_n():
    texts = zip(make_texts(800, 1, clear=0.95), make_texts(800, 2, clear=0.95), strict=True)
    items = [
        {"id": a["id"], "text": f"{a['text']} {b['text']}", "truth": sorted({a["truth"], b["truth"]})} for a, b in texts
    ]
    study = learning_study(schemas=[MultiChoice("topic", TOPICS)])
    assert finish(study, items) < 0.7 * len(items) and is_met(study) and true_error(study, items) <= 0.1


def test_a_scale_with_a_tolerance_from_numbers_with_gaps():
    rng = np.random.default_rng(0)
    levels = rng.uniform(0.5, 5.5, 800)
    items = [
        {
            "id": str(i),
            "reading": "" if i % 50 == 0 else 1000 * (level + rng.normal(0, 0.5)),
            "truth": str(round(level)),
        }
        for i, level in enumerate(levels)
    ]
    contract = SelectiveRisk("accuracy", schema="topic", error=0.1, tolerance=0.25)
    study = learning_study(schemas=[Ordinal("topic", list("12345"))], contracts=[contract], fields={"reading": "data"})
    assert finish(study, items) < 300 and is_met(study)


@pytest.mark.parametrize(
    "contract",
    [
        SelectiveRisk("accuracy", schema="topic", error=0.1, over="dataset"),
        SelectiveRisk("accuracy", schema="topic", error=0.15, procedure="stepwise"),
        SelectiveRisk("accuracy", schema="topic", error=0.2, per_class=True),
        ThresholdLegacy("accuracy", schema="topic", threshold=0.8),
        PPI("accuracy", schema="topic", max_width=0.15),
        Precision("accuracy", schema="topic", label="billing", at_least=0.85),
    ],
    ids=lambda contract: contract.kind,
)
@pytest.mark.slow
def test_it_serves_other_contracts(contract, tmp_path):
    study = learning_study(contracts=[contract])
    assert finish(study) < len(ITEMS) and is_met(study)
    study.export(tmp_path)
    assert labelproof.verify(tmp_path).ok


def test_a_budget_leaves_room_for_the_test():
    study = learning_study(budgets=Budgets(human_labels=300), error=0.15)
    assert finish(study) <= 300 and is_met(study)


@pytest.mark.parametrize("count", [1, 3, 30])
def test_a_tiny_study_ends_with_every_item_labelled(count):
    study = learning_study()
    assert finish(study, ITEMS[:count]) == count


def test_without_any_label_it_abstains():
    study = learning_study(budgets=Budgets(human_labels=0))
    assert finish(study, ITEMS[:100]) == 0
    assert {value for value, _ in learner_answers(study).values()} == {None}


def test_labels_that_the_user_already_has_are_learned_from():
    study = learning_study()
    study.add_items(ITEMS)
    study.add_labels({item["id"]: item["truth"] for item in ITEMS[:400]})
    study.run()
    answer_batch(study, ITEMS)
    study.run()
    assert study.status().schemas["topic"].learning.labels == 450


@pytest.mark.slow
def test_late_items_are_answered_without_more_learning():
    study, late = learning_study(), make_texts(600, seed=5, prefix="late")
    finish(study)
    before = study.status().schemas["topic"].learning
    assert finish(study, ITEMS + late) < 0.6 * len(late)
    assert study.status().schemas["topic"].learning == before and true_error(study, ITEMS + late) <= 0.1


@pytest.mark.slow
def test_a_changed_cascade_learns_again_from_every_label_and_is_tested_on_a_fresh_sample(tmp_path):
    with learning_study(tmp_path / "s.db", humans=Humans(audit_rate=0, fill_in=False, review="off")) as study:
        labels = finish(study)
    cascade = WEAK, words_learner()
    with learning_study(tmp_path / "s.db", *cascade, humans=Humans(audit_rate=0, fill_in=False, review="off")) as study:
        answer_all(study, ITEMS)
        assert study.status().schemas["topic"].learning.labels >= labels
        assert is_met(study) and study.status().contracts["accuracy"].look > 1
        study.export(tmp_path / "export")
    assert labelproof.verify(tmp_path / "export").ok


@pytest.mark.slow
def test_corrected_recorded_answers_reach_the_learner():
    study = learn(learning_study(":memory:", WEAK, words_learner()), ITEMS)
    before = learner_answers(study)
    study.add_items([item | {"guess": item["truth"], "score": 0.99} for item in ITEMS])
    study.run()
    right = [
        np.mean([value == ITEMS[at]["truth"] for at, (value, _) in answers.items()])
        for answers in (before, learner_answers(study))
    ]
    assert right[0] < 0.97 < right[1]


def test_a_saved_learner_answers_alike_in_another_study(tmp_path):
    study = learn(learning_study(), ITEMS)
    saved = study.save_learner(tmp_path / "learner.npz")
    assert saved.card.examples == {"dev": study.status().schemas["topic"].learning.labels}
    elsewhere = learning_study(":memory:", Distilled("learner", tmp_path / "learner.npz"))
    elsewhere.add_items(ITEMS)
    elsewhere.run()
    ours, theirs = learner_answers(study), learner_answers(elsewhere)
    assert [theirs[at][0] for at in ours] == [value for value, _ in ours.values()]


@pytest.mark.slow
def test_a_simulation_takes_about_as_many_labels_as_the_study():
    study = learning_study(":memory:", WEAK, words_learner())
    simulated = study.simulate("truth", ITEMS, runs=3)
    assert simulated.met == 1 and simulated.human_labels.expected == pytest.approx(finish(study), rel=0.4)


def test_a_comparison_trains_each_learner_on_dev_and_spends_no_look():
    study = learning_study(":memory:", WEAK, words_learner())
    study.add_items(ITEMS)
    study.run(pilot=250)
    answer_batch(study, ITEMS)
    names = [candidate.name for candidate in study.compare().candidates]
    assert sorted(names) == ["learner", "weak", "weak > learner"] and names[0] == "weak > learner"
    assert study.status().contracts["accuracy"].look is None
    with pytest.raises(labelproof.ConflictError, match="hardest items"):
        learn(learning_study(":memory:", WEAK, words_learner()), ITEMS).compare()


def test_what_a_learner_cannot_do_is_refused():
    def define(*sources, schema=None):
        Study(":memory:", schemas=[schema or Choice("topic", TOPICS)], cascade=Cascade(*sources)).definition()

    with pytest.raises(DefinitionError, match="none of the study's schemas"):
        define(words_learner(), schema=Number("n", 0, 1))
    with pytest.raises(DefinitionError, match="more than one learner"):
        define(words_learner(), labelproof.sources.Learner("second"))
    with pytest.raises(DefinitionError, match="'body' is not among the study's fields"):
        define(words_learner(fields="body"))
    with pytest.raises(DefinitionError, match="set embedding"):
        words_learner(base_url="http://127.0.0.1:1/v1")


@pytest.mark.slow
def test_after_audits_refute_it_the_learner_learns_again_from_their_labels(tmp_path):
    study = learning_study(humans=Humans(audit_rate=0.2, review="off"))
    study.add_items(ITEMS)
    answer_all(study, ITEMS, ["calibration", "fill_in"])
    before, truth = study.status().schemas["topic"].learning, {item["id"]: item["truth"] for item in ITEMS}
    audits = study.requests()
    study.answer({request.id: TOPICS[TOPICS.index(truth[request.item_id]) - 1] for request in audits[:30]})
    study.run()
    status = study.status()
    assert status.contracts["accuracy"].status == "violated"
    assert status.schemas["topic"].learning.labels > before.labels + 30
    answer_all(study, ITEMS)
    assert is_met(study) and study.status().contracts["accuracy"].look > 1 and true_error(study, ITEMS) <= 0.1
    study.export(tmp_path)
    assert labelproof.verify(tmp_path).ok
