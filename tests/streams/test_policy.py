"""A saved policy labels items with no store."""

import asyncio

import pytest

from labelproof import Cascade, ConflictError, InputError, Policy, SelectiveRisk
from labelproof.sources import Recorded
from tests.daily import Daily
from tests.studies import answer_all, make_items, make_study
from tests.topics import learning_study, make_texts, words_learner


def test_a_policy_accepts_what_the_certified_rule_accepted(tmp_path):
    daily = Daily(risk={"late_items": "test"})
    items = daily.add(2000)
    daily.answer()
    path = daily.study.policy(tmp_path / "policy.json")
    assert path.stat().st_size < 5000 and "carry no claim" in path.read_text() and "review d1" not in path.read_text()
    with Policy(path, daily.study.cascade) as policy:
        labels = {label.item_id: label for label in policy.decide(items)}
        assert asyncio.run(policy.adecide(items[0])) == [labels[items[0]["id"]]]
    assert {label.status for label in labels.values()} == {"accepted_uncertified", "pending"}
    stored = list(daily.study.labels())
    assert sum(x.value != labels[x.item_id].value for x in stored if x.origin == "machine") <= 1
    covered = sum(daily.result.metrics["accepted_by_tier"].values())
    assert abs(sum(label.origin == "machine" for label in labels.values()) - covered) <= 1


def test_a_streams_policy_keeps_the_target_without_its_audits(tmp_path):
    daily = Daily(first=1000, error=0.05).days(2, size=3000)
    policy = Policy(daily.study.policy(tmp_path / "policy.json"), daily.study.cascade)
    labels = [label for label in policy.decide(daily.batch(10_000)) if label.origin]
    assert len(labels) > 6000
    assert sum(label.value != daily.truth[label.item_id] for label in labels) <= 0.05 * len(labels)


@pytest.mark.parametrize(
    "order", ["weak learner", *(pytest.param(x, marks=pytest.mark.slow) for x in ("learner", "learner weak"))]
)
def test_a_policy_with_a_learner_answers_as_the_study_does(order, tmp_path):
    sources = {"learner": words_learner(), "weak": Recorded("weak", label="guess", confidence="score")}
    contracts = [SelectiveRisk("accuracy", schema="topic", error=0.1, late_items="trust")]
    study = learning_study(":memory:", *map(sources.get, order.split()), contracts=contracts)
    study.add_items(items := make_texts(800, clear=0.65))
    answer_all(study, items)
    late = make_texts(200, seed=1, clear=0.65, prefix="late")
    with Policy(study.policy(tmp_path / "policy.json"), study.cascade) as policy:
        alone, stored = policy.decide(late), study.decide(late)
    assert sum(label.source == "learner" for label in alone) > 50
    assert [(x.value, x.source) for x in alone] == [(x.value, x.source) for x in stored]
    assert [x.confidence for x in alone] == pytest.approx([x.confidence for x in stored], abs=1e-4)
    path = tmp_path / "policy.json"
    path.write_text(path.read_text().replace('"model":"UEsD', '"model":"AAAA'))
    with pytest.raises(InputError, match="damaged"):
        Policy(path, study.cascade)


def test_a_policy_refuses_other_sources_and_other_files(tmp_path):
    path = Daily(first=1000).study.policy(tmp_path / "policy.json")
    cascade = Cascade(Recorded("model", label="truth", confidence="score"))
    with pytest.raises(ConflictError, match="was made for the sources model"):
        Policy(path, cascade)
    for text, message in (("[]", "is not a policy"), ("{", "is not a policy"), ('{"format": 9}', "newer labelproof")):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            Policy(path, cascade)


def test_there_is_no_policy_until_a_rule_accepts_labels(tmp_path):
    study = make_study()
    study.add_items(make_items(500))
    study.run()
    with pytest.raises(ConflictError, match="no rule that accepts labels"):
        study.policy(tmp_path / "policy.json")
