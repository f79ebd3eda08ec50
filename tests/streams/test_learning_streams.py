"""A learner goes on learning from a stream, at no look."""

import pytest

from labelproof import PPI, Cascade, SelectiveRisk, verify
from labelproof.sources import Recorded
from tests.topics import answer_batch, learning_study, make_texts, words_learner

MONITORED = [SelectiveRisk("accuracy", schema="topic", error=0.1, late_items="monitor")]


def live(study, days, items, decide=False):
    """Returns the share of the last day's items that got a machine label at once."""
    for _ in range(days):
        batch = make_texts(150, seed=len(items), prefix=f"{len(items)}-")
        items += batch
        study.decide(batch) if decide else study.add_items(batch)
        study.run()
        share = sum(label.origin == "machine" for label in study.labels(ids=[item["id"] for item in batch])) / 150
        while answer_batch(study, items):
            study.run()
    return share


def fits(study):
    return [
        len(e.body["labelled"]) for e in study.engine.evidence(False).schemas["topic"].journal if e.kind == "frozen"
    ]


@pytest.mark.slow
def test_a_stream_with_no_model_trains_its_own(tmp_path):
    study, items = learning_study(contracts=MONITORED), []
    live(study, 1, items)
    looks = study.status().contracts["accuracy"].metrics["looks"]
    live(study, 6, items)
    assert live(study, 1, items, decide=True) > 0.4
    assert len(fits(study)) > 2 and fits(study) == sorted(fits(study))
    assert study.status().contracts["accuracy"].metrics["looks"] == looks
    study.export(tmp_path)
    assert not verify(tmp_path).problems


@pytest.mark.slow
def test_a_learner_that_joins_a_stream_starts_from_its_labels(tmp_path):
    weak, items = Recorded("weak", label="guess", confidence="score"), []
    study = learning_study(":memory:", weak, contracts=MONITORED)
    before = live(study, 4, items)
    study.cascade = Cascade(weak, words_learner())
    assert live(study, 2, items, decide=True) > before + 0.2
    assert fits(study)[0] > 300 and study.status().schemas["topic"].learning.labels == fits(study)[-1]
    study.export(tmp_path)
    assert not verify(tmp_path).problems


@pytest.mark.slow
def test_beside_an_estimate_a_learner_answers_again_after_another_source_changes(tmp_path):
    weak, renamed = (Recorded(name, label="guess", confidence="score") for name in ("weak", "renamed"))
    contracts, items = [*MONITORED, PPI("share", schema="topic", max_width=0.3)], []
    study = learning_study(":memory:", weak, words_learner(), contracts=contracts)
    live(study, 4, items)
    study.cascade = Cascade(renamed, words_learner())
    assert study.run().stopped == "done"
    assert live(study, 1, items) > 0.2 and study.status().contracts["share"].status == "met"
    assert not verify(study.export(tmp_path)).problems
